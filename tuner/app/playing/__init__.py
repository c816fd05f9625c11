"""Loads and plays trained policies, for `eval`, `collect`, `export` and `load_policy`."""
