"""Environments in worker processes, and simulators that allow only one copy."""

from contextlib import closing

import numpy as np
import psutil
import pytest

from building import ON_CPU, trained
from disturbing import disturbed, undisturbed
from stepping import env, opened, resolved, steps_of
from trainables.common.settings import SettingError
from trainables.config import TrainingConfig
from trainables.envs.config import EnvConfig
from trainables.envs.single import make_env
from trainables.envs.wrappers import normalizers
from trainables.training.diagnostics.env_info import env_info
from trainables.training.diagnostics.faults import Requirements
from trainables.training.dry_run import find_faults
from trainables.training.probe import probe
from trainables.training.suite import build_training

SMALL = {"net_arch": [8], "batch_size": 8, "learning_starts": 10, "target_update_interval": 10}


def config(env, steps, params=(), **keys):
    study = {"algorithm": "dqn", "env": env, "steps": steps, "params": SMALL | dict(params)}
    return TrainingConfig.model_validate(study | ON_CPU | keys)


@pytest.mark.parametrize(
    ("given", "params", "processes"),
    [
        ({"id": "toys:Bits"}, {"hindsight": "future"}, 1),
        ({"id": "crowds:Hunt", "team": "wolf"}, {}, 2),
    ],
)
def test_worker_processes_change_no_result_and_resume(tmp_path, ticking, given, params, processes):
    given, keys = given | {"n_envs": 2}, {"seeds": 2, "eval": {"episodes": 1, "max_steps": 2}}
    in_workers = config(given | {"processes": processes}, 40, params, **keys)
    expected = undisturbed(config(given, 40, params, **keys))
    assert disturbed(in_workers, tmp_path, ticks=35) == (expected, 0)


def test_worker_processes_step_in_parallel_and_end_when_closed(tmp_path):
    meeting = env("crowds:Meeting", folder=str(tmp_path), count=2) | {"processes": True}
    assert steps_of(meeting, [0], copies=2)[0].reward.tolist() == [[1, 1]]
    assert [psutil.pid_exists(int(file.name)) for file in tmp_path.iterdir()] == [False, False]


def test_a_fault_in_a_worker_process_fails_the_trial(cli, write):
    """It comes after the first step, since a failing first step is refused before training."""
    crashing = env("crowds:Crashing", after=2) | {"processes": 1, "copies": "many"}
    write(config(crashing, 20, compile=False).model_dump_json(exclude_unset=True))
    outcome = cli("train", "study.yaml")
    assert (outcome.status, "no gravity" in outcome.err.splitlines()[-1]) == (1, True), outcome.err


def test_a_worker_process_that_dies_is_an_error():
    with pytest.raises(RuntimeError, match="died with status 7"):
        steps_of(env("crowds:Crashing", hard=True) | {"processes": 1}, [0])


def test_a_first_step_that_fails_in_a_worker_process_names_the_users_line():
    crashing = EnvConfig(id="crowds:Crashing", processes=1, copies="many")
    ((kind, text),) = find_faults(crashing, Requirements())
    assert (kind, "no gravity" in text, "crowds.py:" in text) == ("raised", True, True)


def test_code_in_a_worker_process_sees_an_empty_command_line():
    assert steps_of({"id": "flawed:Parses", "processes": 1}, [1])[0].reward.item() == 1


def test_copies_that_share_a_simulator_get_a_process_each():
    given = resolved(env("awkward:NoisySharedClock"))
    assert given.copies == "one_per_process"
    with closing(trained("dqn", given, 21, seeds=2, eval={"episodes": 2})) as run:
        assert run.episodes.returns == [[7] * 3] * 2
        assert run.reports[-1].metrics["eval_return"] == 7


@pytest.mark.parametrize("name", ["awkward:OnceEver", "habits:LongSharedClock"])
def test_a_simulator_that_starts_once_or_conflicts_late_needs_its_own_process(name):
    assert resolved(name).copies == "one_per_process"


def test_one_licence_serves_seeds_and_evaluations_and_changes_no_result(tmp_path):
    given = resolved(env("awkward:Licensed", file=str(tmp_path / "lock")))
    assert given.copies == "one_per_machine"
    with pytest.raises(SettingError, match="n_envs: a machine can hold one"):
        env_info(given.model_copy(update={"n_envs": 2}))

    def outcome(given, **keys):
        settings = config(given, 40, eval={"every": 10, "episodes": 3}, **keys)
        with closing(build_training(settings)) as run:
            while not run.done:
                run.advance()
            return run.seed_metrics()[-1], run.tensors()["q"][-1].tolist()

    assert outcome(given, seeds=2) == outcome("awkward:Signs", seed=1)


def test_an_async_vector_gives_unclipped_rewards():
    (step,) = steps_of(env("awkward:clipped", form="async"), [0], copies=2)
    assert (step.reward.tolist(), step.learning_reward.tolist()) == ([[5, 5]], [[1, 1]])


def test_an_async_vectors_statistics_are_saved_and_frozen():
    given = EnvConfig(**env("awkward:normalized", form="async"))
    with opened(given, 2) as envs:
        envs.reset()
        for _ in range(50):
            envs.step(np.zeros((1, 2), int))
        statistics = normalizers.statistics_of(envs.moments(), 1, last=True)
    with closing(make_env(given, statistics=statistics)) as played:
        shown, again = (played.reset(seed=5)[0] for _ in range(2))
    assert np.array_equal(shown, again) and np.abs(shown).max() < 5
    assert statistics["normalizer.0.mean"][0] == pytest.approx(1000, abs=0.5)


def test_environments_count_in_the_memory():
    def gigabytes(given):
        return probe(config(given | {"copies": "many"}, 200, seeds=2)).memory_bytes / 1e9

    alone = gigabytes(env("flawed:Sound"))
    copies = 2 * (15 + 10)  # those of evaluation too
    heavy = gigabytes(env("flawed:Heavy", megabytes=45) | {"n_envs": 15})
    assert heavy - alone == pytest.approx(copies * 0.04, rel=0.3)
    workers = gigabytes(env("flawed:Sound") | {"n_envs": 15, "processes": True})
    assert workers - alone == pytest.approx(copies * 0.06, rel=0.3)
