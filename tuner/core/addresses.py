"""Tells the kinds of `--address` apart."""


def is_dashboard(address: str | None) -> bool:
    return address is not None and address.startswith(("http://", "https://"))
