"""Decides what to try and remembers what happened.

The modules of this package are internal. The interface is the command line, the study file and the
names below.
"""

from tuner.policies import load_policy

__all__ = ["load_policy"]
