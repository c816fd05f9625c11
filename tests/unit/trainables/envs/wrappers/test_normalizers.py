from contextlib import closing

import numpy as np
import pytest

from awkward import Signs
from building import trained, training
from stepping import env, opened
from trainables.common import archive
from trainables.envs.config import EnvConfig
from trainables.envs.single import make_env
from trainables.envs.wrappers import normalizers


@pytest.mark.parametrize("form", ["last", "clipped", "vector", "copies"])
def test_statistics_are_frozen_in_the_environment_or_left_to_the_policy(form):
    config = EnvConfig(**env("awkward:normalized", form=form))
    with opened(config, 2) as envs:
        envs.reset()
        for _ in range(100):
            envs.step(np.zeros((1, 2), int))
        statistics = normalizers.statistics_of(envs.moments(), 1, last=True)
    with closing(make_env(config, statistics=statistics)) as played:
        shown, again = (played.reset(seed=5)[0] for _ in range(2))
    raw = Signs(offset=1000.0).reset(seed=5)[0]
    assert np.array_equal(shown, again)
    assert np.array_equal(shown, raw) == (form in ("last", "vector"))
    mean, var = (statistics[f"normalizer.0.{name}"][0] for name in ("mean", "var"))
    assert mean == pytest.approx(1000, abs=0.5)
    normalized = normalizers.normalize(shown[None, None], statistics)[0, 0]
    assert normalized == pytest.approx((raw - mean) / np.sqrt(var), abs=1e-3)


def test_statistics_survive_a_checkpoint_and_start_from(tmp_path):
    given = env("awkward:normalized", form="vector") | {"n_envs": 2}
    first, again = trained("dqn", given, 100), training("dqn", given, 100)
    again.load_state_dict(archive.unpack(archive.pack(first.state_dict())))
    (tmp_path / "weights").write_bytes(first.weights())
    started = training("dqn", given, 100, start_from=str(tmp_path / "weights"))
    for run in (again, started):
        for name in ("normalizer.0.mean", "normalizer.0.var"):
            assert np.allclose(run.tensors()[name], first.tensors()[name], 0, 0.1)
