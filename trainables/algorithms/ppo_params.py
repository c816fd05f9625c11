"""PPO's params."""

from collections.abc import Iterator
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Discriminator, Tag, field_validator

from trainables.algorithms.params import LearnerParams
from trainables.common.data import Spaces
from trainables.common.settings import (
    AnyCase,
    Count,
    Integer,
    NonNegative,
    Positive,
    Real,
    SettingError,
    Settings,
    Share,
)
from trainables.networks.architecture import Architecture
from trainables.networks.bodies import DEFAULT, AnyBody
from trainables.networks.bodies.base import Body
from trainables.networks.config import ActivationName
from trainables.networks.policy_value import PolicyValue

USUAL_RADII = (0.2, 5.0)  # of an action's range, for a Gaussian that starts with a deviation of 1


class PolicyValueArch(Settings):
    pi: list[Count]
    vf: list[Count]


def _arch_form(value: Any) -> str:
    return "<mapping>" if isinstance(value, dict | PolicyValueArch) else "<list>"


def _sample_freq(value: int) -> int:
    if value < 1 and value != -1:
        raise ValueError("must be at least 1, or -1 to draw once for each rollout")
    return value


NetArch = Annotated[
    Annotated[list[Count], Tag("<list>")] | Annotated[PolicyValueArch, Tag("<mapping>")],
    Discriminator(_arch_form),
]


class PPOParams(LearnerParams):
    per_row = LearnerParams.per_row | {"gae_lambda", "clip_range", "clip_range_schedule"}
    per_row |= {"ent_coef", "vf_coef", "log_std_init", "clip_range_vf", "target_kl"}

    learning_rate: Positive = 3e-4
    adam_eps: Positive = 1e-5
    max_grad_norm: Positive | None = 0.5
    n_steps: Count = 2048
    batch_size: Count = 64
    n_epochs: Count = 10
    gae_lambda: Share = 0.95
    clip_range: Positive = 0.2
    clip_range_schedule: Annotated[Literal["constant", "linear"], AnyCase] = "constant"
    clip_range_vf: Positive | None = None
    normalize_advantage: bool = True
    ent_coef: NonNegative = 0.0
    vf_coef: NonNegative = 0.5
    target_kl: Positive | None = None
    net_arch: NetArch | None = None
    network: AnyBody = DEFAULT
    activation_fn: ActivationName = "tanh"
    ortho_init: bool = True
    share_features_extractor: bool = True

    # For continuous actions only.
    log_std_init: Real = 0.0
    use_sde: bool = False
    sde_sample_freq: Annotated[Integer, AfterValidator(_sample_freq)] = -1
    rescale_actions: bool | None = None

    @field_validator("network")
    @classmethod
    def _without_dropout(cls, body: Body) -> Body:
        if body.dropout:
            raise ValueError("takes no dropout in PPO, whose ratio would measure it. Remove it")
        return body

    def resolve(self, spaces: Spaces) -> Self:
        if self.use_sde and spaces.discrete:
            raise SettingError(("use_sde",), "needs continuous actions. Remove it.")
        filled: dict[str, Any] = {}
        if self.net_arch is None:
            filled["net_arch"] = [] if self.convolved(spaces) else [64, 64]
        if spaces.discrete:
            filled["rescale_actions"] = None
        elif self.rescale_actions is None:
            filled["rescale_actions"] = not all(_suits_a_gaussian(*one) for one in spaces.bounds)
        return super().resolve(spaces).model_copy(update=filled)

    def unused_keys(self) -> Iterator[tuple[str, str]]:
        yield from super().unused_keys()
        if not self.has_encoder:
            yield "share_features_extractor", "images, conv_layers or a features_extractor_class"
        if self.rescale_actions is None:  # as `resolve` leaves it for discrete actions
            for key in ("log_std_init", "rescale_actions"):
                yield key, "continuous actions"
        if not self.use_sde:
            yield "sde_sample_freq", "use_sde: true"

    def networks(self, spaces: Spaces) -> list[Architecture]:
        return [self.architecture(spaces)]

    def architecture(self, spaces: Spaces) -> PolicyValue:
        arch = self.net_arch or []
        return PolicyValue(
            spaces,
            self,
            self.network,
            (arch.pi, arch.vf) if isinstance(arch, PolicyValueArch) else (arch, arch),
            shared_encoder=self.share_features_extractor,
            log_std_init=self.log_std_init,
            std_per_feature=self.use_sde,
        )

    def clip_range_at(self, progress: float) -> float:
        is_linear = self.clip_range_schedule == "linear"
        return self.clip_range * max(0.0, 1 - progress) if is_linear else self.clip_range

    def steps_per_round(self, n_envs: int) -> int:
        return self.n_steps * n_envs

    def updates_after(self, steps: int) -> int:
        return self.n_epochs * -(-steps // self.batch_size)


def _suits_a_gaussian(low: float, high: float) -> bool:
    """Whether a standard normal number explores this range."""
    return low == high or (
        low <= 0 <= high and USUAL_RADII[0] <= (high - low) / 2 <= USUAL_RADII[1]
    )
