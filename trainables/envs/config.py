"""The `env` section of a study file."""

from typing import Annotated, ClassVar, Literal

from pydantic import BeforeValidator, Discriminator, Field, JsonValue, Tag, field_validator

from trainables.common.settings import Count, Natural, Real, Settings, listed
from trainables.envs.schedules import Schedule

MAX_ENVS = 65_536
ActionTable = Annotated[list[Annotated[list[Real], BeforeValidator(listed)]], Field(min_length=1)]
ScreenSize = Annotated[
    Annotated[Count, Tag("<side>")] | Annotated[tuple[Count, Count], Tag("<pair>")],
    Discriminator(lambda value: "<pair>" if isinstance(value, list | tuple) else "<side>"),
]
Processes = Annotated[
    Annotated[bool, Tag("<all>")] | Annotated[Natural, Tag("<count>")],
    Discriminator(lambda value: "<all>" if isinstance(value, bool) else "<count>"),
]


class WrapperConfig(Settings):
    short_key = "id"
    id: str = Field(min_length=1)
    kwargs: dict[str, JsonValue] = {}


class EnvConfig(Settings):
    short_key = "id"
    if_not_pickled: ClassVar = {"action_mask": False}
    id: str = Field(min_length=1)
    kwargs: dict[str, JsonValue] = {}
    wrappers: list[WrapperConfig] = []
    n_envs: Annotated[Count, Field(le=MAX_ENVS)] = 1
    action_table: ActionTable | None = None
    action_mask: bool | None = None
    """With None, masks are used if `reset` gives one."""

    schedules: dict[str, Schedule] | None = None
    flatten: bool | None = None
    processes: Processes | None = None

    # Detected by `diagnostics.copy_limits`, unless `copies` is given.
    copies: Literal["many", "one_per_process", "one_per_machine"] | None = None
    sequential: bool | None = None
    """Whether an episode depends on earlier ones, as when each reset loads the next day."""

    # For PettingZoo only.
    team: Annotated[list[str], BeforeValidator(listed), Field(min_length=1)] | None = None
    others: str | None = None

    # Preprocessing. None means off, or on Atari the default that `atari.resolve` fills in.
    from_pixels: bool | None = None
    screen_size: ScreenSize | None = None
    grayscale: bool | None = None
    frame_stack: Count | None = None
    frame_blend: bool | None = None
    frame_skip: Count | None = None

    # For Atari only.
    noop_max: Natural | None = None
    fire_reset: bool | None = None
    clip_reward: bool | None = None
    terminal_on_life_loss: bool | None = None

    @property
    def exclusive(self) -> bool:
        """Whether a copy needs a process, or a machine, of its own."""
        return self.copies not in (None, "many")

    @property
    def screen(self) -> tuple[int, int] | None:
        """`screen_size` as height and width."""
        size = self.screen_size
        return (size, size) if isinstance(size, int) else size


class TaskConfig(EnvConfig):
    """One task of a study whose `env` is a list."""

    score_range: tuple[Real, Real] | None = None
    """The returns that count as 0 and as 1."""
    squash_score: bool | None = None
    """Whether scores saturate outside that range. By default they do if the range is guessed."""

    @field_validator("score_range")
    @classmethod
    def _check_order(cls, ends: tuple[float, float] | None) -> tuple[float, float] | None:
        if ends is not None and ends[0] >= ends[1]:
            raise ValueError("must be [low, high]: the returns that count as 0 and as 1")
        return ends

    def env_config(self) -> EnvConfig:
        return EnvConfig.model_validate(self.model_dump(exclude={"score_range", "squash_score"}))
