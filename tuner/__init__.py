"""Decides what to try and remembers what happened.

The modules of this package are internal. The interface is the command line, the study file and the
names below.
"""

from typing import TYPE_CHECKING, Any

from tuner.api import load_curves, load_trials, run_study
from tuner.app.policies import load_policy
from tuner.core.errors import TunerError

if TYPE_CHECKING:
    from trainables.envs.backends.calling import CallingEnv

__all__ = ["CallingEnv", "TunerError", "load_curves", "load_policy", "load_trials", "run_study"]


def __getattr__(name: str) -> Any:
    """Reading a study must not wait for Gymnasium."""
    if name != "CallingEnv":
        raise AttributeError(f"module 'tuner' has no attribute '{name}'")
    from trainables.envs.backends.calling import CallingEnv

    return CallingEnv
