"""The values that an environment's arguments have if a study leaves them out."""

import inspect
from typing import Any

from gymnasium.envs.registration import EnvSpec, load_env_creator

from trainables.common.isolation import isolated
from trainables.envs.building.lookup import find_env


@isolated
def default_kwargs(env_id: str) -> dict[str, Any]:
    """Only numbers and text. Empty for an environment that cannot be found or inspected."""
    try:
        source: Any = find_env(env_id)
        registered = source.kwargs if isinstance(source, EnvSpec) else {}
        source = source.entry_point if isinstance(source, EnvSpec) else source
        signature = inspect.signature(load_env_creator(source) if type(source) is str else source)
    except Exception:  # building it will say what is wrong
        return {}
    defaults = {name: one.default for name, one in signature.parameters.items()} | registered
    return {name: value for name, value in defaults.items() if type(value) in (int, float, str)}
