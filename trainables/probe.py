"""Checks a configuration against its environment, and tells what training it would take."""

import math
from contextlib import closing
from dataclasses import dataclass
from functools import lru_cache

from trainables import envs
from trainables.algorithms import ALGORITHMS
from trainables.config import TrainingConfig
from trainables.data import Spaces
from trainables.envs.config import EnvConfig
from trainables.networks.network import Network
from trainables.replay.storage import Storage
from trainables.settings import SettingError

PROCESS_BYTES = 900_000_000  # Python, PyTorch, and a compilation
FLOAT_COPIES = 8  # targets, gradients, Adam's moments and temporaries


@dataclass(frozen=True)
class Probed:
    config: TrainingConfig
    """With every default that depends on the environment written out."""
    spaces: Spaces

    @property
    def memory_bytes(self) -> int:
        replay = self.config.replay_capacity * Storage.bytes_per_step(self.spaces)
        return PROCESS_BYTES + self.config.seeds * (replay + self._learner_bytes())

    def _learner_bytes(self) -> int:
        """Roughly: for each network its weights, and a batch's inputs and activations."""
        params, total = self.config.params, 0
        for hidden in params.hidden_layers():
            weights = sum(Network(self.spaces, params, hidden, self.spaces.n_actions).sizes)
            sample = math.prod(self.spaces.observation_shape) + sum(hidden)
            total += 4 * FLOAT_COPIES * (weights + params.batch_size * sample)
        return total

    @property
    def seconds_saved_by_compiling(self) -> float:
        saved = ALGORITHMS[self.config.algorithm].seconds_saved_by_compiling
        return saved * self.config.total_updates


def probe(config: TrainingConfig) -> Probed:
    """Raises `SettingError` where the environment cannot be built or does not fit the rest."""
    env, spaces = _build("env", config.env.model_dump_json())
    if ALGORITHMS[config.algorithm].discrete != spaces.discrete:
        fitting = [name for name, kind in ALGORITHMS.items() if kind.discrete == spaces.discrete]
        raise SettingError(
            ("algorithm",),
            f"{config.algorithm} cannot drive '{env.id}', whose actions are "
            f"{'discrete' if spaces.discrete else 'continuous'}. Use {' or '.join(fitting)}.",
        )
    eval_env = None
    if config.eval_env is not None:
        eval_env, eval_spaces = _build("eval_env", config.eval_env.model_dump_json())
        if eval_spaces != spaces:
            raise SettingError(
                ("eval_env",),
                f"has {describe(eval_spaces)}, but env has {describe(spaces)}. "
                "Give both the same wrappers and preprocessing.",
            )
    try:
        params = config.params.resolve(spaces)
    except SettingError as error:
        raise SettingError(("params", *error.path), error.message) from None
    resolved = config.model_copy(update={"env": env, "eval_env": eval_env, "params": params})
    return Probed(resolved, spaces)


def describe(spaces: Spaces) -> str:
    size = "x".join(map(str, spaces.observation_shape))
    seen = f"{size} images" if spaces.pixels else f"observations of size {size}"
    if spaces.discrete:
        return f"{seen} and {spaces.n_actions} discrete actions"
    return f"{seen} and continuous actions of size {spaces.n_actions}"


@lru_cache(maxsize=256)
def _build(key: str, config_json: str) -> tuple[EnvConfig, Spaces]:
    config = EnvConfig.model_validate_json(config_json)
    try:
        config = envs.resolve(config)
        with closing(envs.make_envs(config, [0], 1, "probe")) as built:
            return config, built.spaces
    except SettingError as error:
        raise SettingError((key, *error.path), error.message) from error
    except Exception as error:
        raise SettingError(
            (key, "kwargs" if config.kwargs else "id"),
            f"'{config.id}' could not be built: {type(error).__name__}: {error}",
        ) from error
