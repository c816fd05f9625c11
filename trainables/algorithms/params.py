"""The base classes of `params`: for any algorithm, for a learner, and for an off-policy one."""

from collections.abc import Iterator, Sequence
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Discriminator, Field, Tag

from trainables.algorithms.optimiser import Adam, AnyOptimiser
from trainables.common.data import Spaces
from trainables.common.settings import (
    AnyCase,
    Count,
    Integer,
    Natural,
    NonNegative,
    Positive,
    SettingError,
    Settings,
    Share,
    Switch,
)
from trainables.networks.architecture import Architecture
from trainables.networks.config import NetworkParams

USUAL_EPISODE_STEPS = 200  # used only in estimates


def _gradient_steps(value: int) -> int:
    if value < 1 and value != -1:
        raise ValueError("must be at least 1, or -1 for one update for each step collected")
    return value


def _require_count(value: Any) -> Any:
    if isinstance(value, str) and value.lower() in ("step", "episode"):
        raise ValueError(f"needs a count with its unit. Write [1, {value}]")
    return value


def _train_freq_form(value: Any) -> str:
    pair = isinstance(value, list | tuple) and len(value) == 2 and isinstance(value[1], str)
    return "<pair>" if pair else "<number>"


PositiveFraction = Annotated[Positive, Field(le=1)]
TrainFreq = Annotated[
    Annotated[Count, Tag("<number>")]
    | Annotated[tuple[Count, Annotated[Literal["step", "episode"], AnyCase]], Tag("<pair>")],
    Discriminator(_train_freq_form),
    BeforeValidator(_require_count),
]


class ReplayParams(Settings):
    short_key = "name"
    name: Annotated[Literal["uniform", "proportional", "rank"], AnyCase] = "uniform"
    alpha: Share = 0.6
    beta: Share = 0.4

    @property
    def prioritised(self) -> bool:
        return self.name != "uniform"


class HindsightParams(Settings):
    short_key = "name"
    name: Annotated[Literal["future", "final", "episode"], AnyCase] = "future"
    k: Count = 4


class Params(Settings):
    """The base of every algorithm's params, and all that the tuner knows of them.

    Training alternates between collecting steps and a round of updates. The defaults here stand
    for an unknown schedule, such as that of a user's trainer: one update for each vector step.
    """

    per_row: ClassVar[set[str]] = set()
    """The fields that change no tensor's shape, no operation and no update's timing.

    Runs that differ only in the values of these can be rows of one model.
    """

    def resolve(self, spaces: Spaces) -> Self:
        """These params, with the defaults that depend on the environment filled in."""
        return self

    def unused_keys(self) -> Iterator[tuple[str, str]]:
        """Yields each key that has no effect with these settings, and what it would need."""
        yield from ()

    def networks(self, spaces: Spaces) -> Sequence[Architecture]:
        """The built-in networks that are trained."""
        return []

    @property
    def relabels_goals(self) -> bool:
        return False

    @property
    def warm_up_steps(self) -> int:
        return 0

    @property
    def episodes_per_round(self) -> int:
        """The episodes between rounds of updates, or 0 if rounds are counted in steps."""
        return 0

    def steps_per_round(self, n_envs: int) -> int:
        """The steps between rounds, over all environments. A guess if counted in episodes."""
        return n_envs

    def updates_after(self, steps: int) -> int:
        """The updates in a round that follows so many steps."""
        return 1


class LearnerParams(NetworkParams, Params):
    """Names, meanings and defaults are those of Stable-Baselines3 wherever it has them."""

    per_row = {"learning_rate", "adam_eps", "max_grad_norm", "gamma", "reward_scale"}
    per_row |= {"lr_schedule", "lr_final_fraction", "lr_step_fraction", "lr_step_factor"}

    learning_rate: Positive
    batch_size: Count
    lr_schedule: Annotated[Literal["constant", "linear", "step"], AnyCase] = "constant"
    lr_final_fraction: Share = 0.0
    lr_step_fraction: PositiveFraction = 0.25
    lr_step_factor: PositiveFraction = 0.5
    optimizer: AnyOptimiser = Adam(name="adam")
    adam_eps: Positive = 1e-8
    weight_decay: NonNegative = 0.0
    max_grad_norm: Positive | None = None
    gamma: Share = 0.99
    reward_scale: Positive = 1.0
    normalize_observations: bool = False
    normalize_rewards: bool = False

    def unused_keys(self) -> Iterator[tuple[str, str]]:
        if self.features_extractor_class:
            for key in ("conv_layers", "features_dim"):
                yield key, "no features_extractor_class, whose options go in its kwargs"
        else:
            yield "features_extractor_kwargs", "a features_extractor_class"
            if self.conv_layers is None:
                yield "features_dim", "images, or conv_layers"
        if not self.has_encoder or self.normalize_observations:
            for key in ("pixel_scale", "center_pixels"):
                yield key, "images, without normalize_observations"
        if self.optimizer.name != "adam":
            yield "adam_eps", "optimizer: adam"
        if self.lr_schedule == "constant":
            yield "lr_final_fraction", "an lr_schedule"
        if self.lr_schedule != "step":
            for key in ("lr_step_fraction", "lr_step_factor"):
                yield key, "lr_schedule: step"

    @property
    def has_encoder(self) -> bool:
        return self.conv_layers is not None or bool(self.features_extractor_class)

    @property
    def sequence_length(self) -> int:
        """How many recent observations a recurrent network reads, or 0."""
        return 0

    def learning_rate_at(self, progress: float) -> float:
        if self.lr_schedule == "constant":
            return self.learning_rate
        if self.lr_schedule == "linear":
            return self.learning_rate * (1 - min(progress, 1.0) * (1 - self.lr_final_fraction))
        drops = int(progress / self.lr_step_fraction)
        return self.learning_rate * max(self.lr_step_factor**drops, self.lr_final_fraction)


class OffPolicyParams(LearnerParams):
    per_row = LearnerParams.per_row | {"tau"}

    buffer_size: Count = 1_000_000
    replay: ReplayParams = ReplayParams()
    hindsight: Annotated[HindsightParams | None, Switch] = None
    learning_starts: Natural = 100
    batch_size: Count = 256
    n_steps: Count = 1
    tau: PositiveFraction = 0.005
    train_freq: TrainFreq = 1
    gradient_steps: Annotated[Integer, AfterValidator(_gradient_steps)] = 1

    def resolve(self, spaces: Spaces) -> Self:
        if self.hindsight and self.sequence_length:
            raise SettingError(("hindsight",), "does not work with recurrent. Remove one of them.")
        if self.hindsight and spaces.agents > 1:
            raise SettingError(("hindsight",), "does not work with many agents. Remove it.")
        if self.hindsight and not spaces.goal:
            raise SettingError(
                ("hindsight",),
                "needs a goal environment, whose observations are a Dict with an achieved_goal and "
                "a desired_goal of one size. Remove it, or any wrapper that flattens them.",
            )
        return super().resolve(spaces)

    def unused_keys(self) -> Iterator[tuple[str, str]]:
        if not self.replay.prioritised:
            for option in ("alpha", "beta"):
                yield f"replay.{option}", "name: proportional or rank beside it"
        yield from super().unused_keys()

    @property
    def relabels_goals(self) -> bool:
        return self.hindsight is not None

    @property
    def warm_up_steps(self) -> int:
        return self.learning_starts

    @property
    def episodes_per_round(self) -> int:
        every = self.train_freq
        return every[0] if isinstance(every, tuple) and every[1] == "episode" else 0

    def steps_per_round(self, n_envs: int) -> int:
        every = self.train_freq if isinstance(self.train_freq, int) else self.train_freq[0]
        return every * (USUAL_EPISODE_STEPS if self.episodes_per_round else n_envs)

    def updates_after(self, steps: int) -> int:
        return self.gradient_steps if self.gradient_steps > 0 else steps
