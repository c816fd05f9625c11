"""Tries the user's code for one step, which shows faults that building it does not."""

import traceback
from collections.abc import Iterator
from contextlib import closing, contextmanager

import numpy as np

from trainables.config import TrainingConfig
from trainables.data import random_actions
from trainables.envs import make_envs
from trainables.own import trainer
from trainables.own.tally import Tally
from trainables.settings import SettingError


def rehearse(config: TrainingConfig) -> None:
    for env in config.envs:
        with (
            _blaming("env", f"the first step of '{env.id}'"),
            closing(make_envs(env, [0], 1, "probe")) as envs,
        ):
            envs.reset()
            chance = np.random.default_rng(0)
            envs.step(random_actions(envs.spaces, chance, envs.spaces.agents)[None])
    if config.whole_trainer:
        tally = Tally(config)
        with _blaming("algorithm", f"building {config.algorithm}"):
            trainer.build(config, tally.make_env, "cpu")
        for made in tally.made:
            made.close()


@contextmanager
def _blaming(key: str, what: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        last = traceback.extract_tb(error.__traceback__)[-1]
        cause = f"{type(error).__name__}: {error} ({last.filename}:{last.lineno})"
        mend = ". Gymnasium's step returns observation, reward, terminated, truncated and info."
        cause += mend * ("expected 5, got 4" in cause)
        raise SettingError((key,), f"{what} raised {cause}") from error
