"""Decides what to try and remembers what happened.

The modules of this package are internal: the command line and the study file are the interface.
"""

__all__: list[str] = []
