"""Short ways to build the product's parts."""

import numpy as np
import pytest

from trainables.accel.accelerate import Accelerator
from trainables.accel.native.library import find_compiler
from trainables.algorithms import ALGORITHMS
from trainables.algorithms.base import Task
from trainables.common.data import Batch, Spaces
from trainables.config import TrainingConfig
from trainables.training.build import Training

ON_CPU = {"resources": {"gpu": 0}}
needs_compiler = pytest.mark.skipif(not find_compiler(), reason="no C++ compiler")


def training(algorithm, env, steps, params=None, **keys):
    small = {"net_arch": [16], "batch_size": 16, "train_freq": 1} | (params or {})
    settings = {"algorithm": algorithm, "env": env, "steps": steps, "params": small}
    return Training(TrainingConfig.model_validate(settings | ON_CPU | keys))


def trained(*arguments, **keys):
    """The training at its end, with its `reports`."""
    run = training(*arguments, **keys)
    run.reports = []
    while not run.done:
        run.reports.append(run.advance())
    return run


def toy(name, **kwargs):
    return {"id": f"toys:{name}", "kwargs": kwargs}


def learner(algorithm, seeds=(0,), shape=(3,), compile=False, branches=(), **params):
    kind = ALGORITHMS[algorithm]
    spaces = Spaces(shape, kind.discrete, sum(branches) or 2, branches=branches)
    settings = kind.params_type.model_validate({"net_arch": [8], "batch_size": 6} | params)
    accelerator = Accelerator(compile=compile, allow_gpu=False)
    return kind(settings.resolve(spaces), Task(spaces, seeds, 1000), accelerator)


def random_batch(model, seed=0):
    random, spaces = np.random.default_rng(seed), model.task.spaces
    grid = (len(model.task.seeds), model.params.batch_size)

    def observations():
        shape = (*grid, *spaces.observation_shape)
        if spaces.pixels:
            return random.integers(256, size=shape, dtype=np.uint8)
        return random.standard_normal(shape, np.float32)

    if spaces.discrete:
        action = random.integers(spaces.branches or 2, size=(*grid, *spaces.action_shape))
    else:
        action = random.uniform(-1, 1, (*grid, spaces.n_actions)).astype(np.float32)
    reward = 2 * random.standard_normal(grid, np.float32)
    discount = random.choice(np.array([0, 0.81, 0.9], np.float32), grid)
    weight = random.uniform(0.2, 1, grid).astype(np.float32)
    return Batch(observations(), action, reward, discount, observations(), weight)
