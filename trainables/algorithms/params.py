"""The keys of `params` that every off-policy algorithm has."""

from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field

from trainables.networks.config import NetworkParams
from trainables.settings import AnyCase, Count, Integer, Natural, Positive, Settings, Share


def _gradient_steps(value: int) -> int:
    if value < 1 and value != -1:
        raise ValueError("must be at least 1, or -1 for one update for each step collected")
    return value


Tau = Annotated[Positive, Field(le=1)]


class ReplayParams(Settings):
    name: Annotated[Literal["uniform", "proportional"], AnyCase] = "uniform"
    alpha: Share = 0.6
    beta: Share = 0.4

    @classmethod
    def _expand(cls, data: Any) -> Any:
        return {"name": data} if isinstance(data, str) else data

    @property
    def prioritised(self) -> bool:
        return self.name != "uniform"


class OffPolicyParams(NetworkParams):
    """Names, meanings and defaults are those of Stable-Baselines3 wherever it has them."""

    learning_rate: Positive
    lr_schedule: Annotated[Literal["constant", "linear"], AnyCase] = "constant"
    lr_final_fraction: Share = 0.0
    adam_eps: Positive = 1e-8
    max_grad_norm: Positive | None = None
    buffer_size: Count = 1_000_000
    replay: ReplayParams = ReplayParams()
    learning_starts: Natural = 100
    batch_size: Count = 256
    gamma: Share = 0.99
    n_steps: Count = 1
    tau: Tau = 0.005
    train_freq: Count = 1
    gradient_steps: Annotated[Integer, AfterValidator(_gradient_steps)] = 1

    def hidden_layers(self) -> list[list[int]]:
        """Those of each network that is trained."""
        raise NotImplementedError

    def learning_rate_at(self, progress: float) -> float:
        if self.lr_schedule == "constant":
            return self.learning_rate
        return self.learning_rate * (1 - min(progress, 1.0) * (1 - self.lr_final_fraction))

    def updates_per_round(self, n_envs: int) -> int:
        """The updates that follow each `train_freq` vector steps."""
        return self.gradient_steps if self.gradient_steps > 0 else self.train_freq * n_envs
