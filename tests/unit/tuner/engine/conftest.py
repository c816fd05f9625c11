from shortcuts import shortcuts  # noqa: F401
