"""The `env` section of a study file."""

from typing import Any

from pydantic import Field, JsonValue

from trainables.settings import Count, Natural, Settings


class WrapperConfig(Settings):
    id: str = Field(min_length=1)
    kwargs: dict[str, JsonValue] = {}

    @classmethod
    def _expand(cls, data: Any) -> Any:
        if isinstance(data, str):
            return {"id": data}
        if isinstance(data, dict) and len(data) == 1 and not data.keys() & cls.model_fields:
            ((name, kwargs),) = data.items()
            return {"id": name, "kwargs": kwargs or {}}
        return data


class EnvConfig(Settings):
    id: str = Field(min_length=1)
    kwargs: dict[str, JsonValue] = {}
    wrappers: list[WrapperConfig] = []
    n_envs: Count = 1

    # Atari's preprocessing. None means the default, which `envs.resolve` fills in.
    screen_size: Count | None = None
    frame_stack: Count | None = None
    frame_skip: Count | None = None
    noop_max: Natural | None = None
    fire_reset: bool | None = None
    clip_reward: bool | None = None
    terminal_on_life_loss: bool | None = None

    @classmethod
    def _expand(cls, data: Any) -> Any:
        return {"id": data} if isinstance(data, str) else data
