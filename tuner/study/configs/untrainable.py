"""Detects configurations that are valid but not worth a trial."""

from typing import Any

from trainables.algorithms.params import OffPolicyParams
from trainables.algorithms.ppo_params import PPOParams
from trainables.config import TrainingConfig
from tuner.space import space
from tuner.study.configs import algorithm_choice


def without_updates(config: TrainingConfig) -> str | None:
    params = config.params
    if isinstance(params, PPOParams) and not config.total_updates:
        return (
            f"n_steps {params.n_steps:,} makes a rollout of {config.first_update:,} steps, "
            f"so there is no update within {config.steps:,} steps"
        )
    if not isinstance(params, OffPolicyParams) or config.total_updates:
        return None
    return (
        f"with learning_starts {params.learning_starts:,} and train_freq {params.train_freq}, "
        f"there is no update in {config.steps:,} steps"
    )


def timing_keys(config: TrainingConfig) -> tuple[str, ...]:
    """The params that decide when the first update comes, the likeliest to delay it first."""
    is_ppo = isinstance(config.params, PPOParams)
    return ("n_steps",) if is_ppo else ("learning_starts", "train_freq")


def oversized_batch(config: TrainingConfig) -> str | None:
    params = config.params
    if not isinstance(params, OffPolicyParams) or params.batch_size <= params.buffer_size:
        return None
    return f"a batch of {params.batch_size:,} is larger than its buffer of {params.buffer_size:,}"


def is_never_drawn(tree: dict[str, Any], config: TrainingConfig) -> bool:
    """Whether `config` is not worth a trial because of a searched key, so another is drawn."""
    if not (without_updates(config) or oversized_batch(config)):
        return False
    own = algorithm_choice.narrowed(tree, config.algorithm)
    params, env = (own.get(section) for section in ("params", "env"))

    def varies(section: Any, *keys: str) -> bool:
        return space.varies(
            [section.get(k) for k in keys] if isinstance(section, dict) else section
        )

    timing = varies(params, *timing_keys(config)) or varies(env, "n_envs")
    sizes = varies(params, "batch_size", "buffer_size")
    return bool((timing and without_updates(config)) or (sizes and oversized_batch(config)))
