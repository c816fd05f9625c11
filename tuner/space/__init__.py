"""Search spaces and their distributions."""

SECTIONS = ("algorithm", "env", "params")
"""The keys of a study that may hold distributions."""
