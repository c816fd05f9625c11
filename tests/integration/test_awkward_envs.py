"""Training and evaluation give the right result with no option set."""

import json
import pickle
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
from pydantic import ValidationError

import awkward
from building import ON_CPU, trained, training
from trainables import envs
from trainables.common import archive
from trainables.common.settings import SettingError
from trainables.config import TrainingConfig
from trainables.envs.config import EnvConfig
from trainables.envs.variables import redact
from trainables.evaluation import playing
from trainables.training.diagnostics.env_info import resolve_env
from trainables.training.suite import build_training
from tuner import load_policy

SMALL = {"net_arch": [8], "batch_size": 8, "learning_starts": 10, "target_update_interval": 10}


def env(name, **kwargs):
    return {"id": f"awkward:{name}", "kwargs": kwargs}


def resolved(given):
    return resolve_env(EnvConfig.model_validate(given))


@pytest.fixture
def train(cli, write):
    """The training's `eval_return`, once `eval` has repeated it."""

    def train(given, steps=30, **keys):
        study = {"algorithm": "dqn", "env": given, "steps": steps, "params": SMALL} | keys
        write(json.dumps(study | ON_CPU | {"compile": False}))
        score = cli("train", "study.yaml", "--out", "out", "--json").json["runs"][0]["eval_return"]
        assert cli("eval", "out", "--json").json["eval_return"] == pytest.approx(score)
        return score

    return train


@pytest.mark.parametrize(
    "given",
    [
        env("Plain"),
        env("Unseeded"),
        env("Global"),
        env("SharedSpace"),
        env("uneven", copies=2),
        env("normalized", form="last") | {"wrappers": ["NormalizeReward"]},
    ],
)
def test_a_sound_environment_is_left_as_it_is(given):
    assert resolved(given) == EnvConfig.model_validate(given)


def test_what_a_config_says_is_not_tried_again():
    built = awkward.Plain.built
    assert resolved(env("SharedClock") | {"copies": "many"}).copies == "many"
    assert awkward.Plain.built == built


@pytest.mark.parametrize(
    ("turns", "length"), [("at reset", 2), ("unless seeded", 2), ("at the end", 40)]
)
def test_episodes_that_follow_one_another_are_evaluated_so(train, turns, length):
    assert train(env("Pages", turns=turns, length=length), steps=50) == pytest.approx(4.5)


def test_copies_that_disturb_each_other_get_a_process_each():
    given = resolved(env("NoisySharedClock"))
    assert given.copies == "one_per_process"
    with closing(trained("dqn", given, 21, seeds=2, eval={"episodes": 2})) as run:
        assert run.episodes.returns == [[7] * 3] * 2
        assert run.reports[-1].metrics["eval_return"] == 7


def test_a_simulator_that_starts_once_in_a_process_is_found():
    assert resolved(env("OnceEver")).copies == "one_per_process"


def test_evaluation_makes_do_with_few_copies(train):
    assert train(env("Seats", seats=2)) == 7


def test_one_licence_serves_seeds_and_evaluations_and_changes_no_result(tmp_path):
    given = resolved(env("Licensed", file=str(tmp_path / "lock")))
    assert given.copies == "one_per_machine"
    with pytest.raises(SettingError, match="n_envs: a machine can hold one"):
        resolve_env(given.model_copy(update={"n_envs": 2}))

    def outcome(given, **keys):
        settings = {"algorithm": "dqn", "env": given, "steps": 40, "params": SMALL} | ON_CPU
        config = TrainingConfig.model_validate(settings | {"eval": {"every": 10}} | keys)
        with closing(build_training(config)) as run:
            while not run.done:
                run.advance()
            return run.seed_metrics()[-1], run.tensors()["q"][-1].tolist()

    assert outcome(given, seeds=2) == outcome(env("Signs"), seed=1)


def test_a_long_episode_is_played_to_its_end():
    run = trained("dqn", env("Steady", length=10_050), 2, eval={"episodes": 1})
    metrics = run.reports[-1].metrics
    assert (metrics["eval_return"], metrics["eval_cut_episodes"]) == (10_050, 0)


@pytest.mark.parametrize("sequential", [False, True])
def test_episodes_that_never_end_are_counted(monkeypatch, sequential):
    monkeypatch.setattr(playing, "ENDLESS_EPISODE_STEPS", 50)
    given = env("Steady", length=-1) | {"sequential": sequential}
    metrics = trained("dqn", given, 2, eval={"episodes": 3}).reports[-1].metrics
    assert (metrics["eval_return"], metrics["eval_cut_episodes"]) == (50, 3)


@pytest.mark.parametrize("form", ["last", "clipped", "vector", "copies", "async"])
def test_a_policy_plays_with_the_statistics_of_its_training(train, form):
    train(env("normalized", form=form), steps=200, params=SMALL | {"learning_starts": 190})
    policy = pickle.loads(pickle.dumps(load_policy("out")))
    raw = awkward.Signs(offset=1000.0).reset(seed=5)[0]
    with closing(policy.make_env()) as played:
        shown = [played.reset(seed=5)[0] for _ in range(2)]
    assert np.array_equal(*shown)
    assert np.array_equal(shown[0], raw) == (form in ("last", "vector"))
    mean, var = (policy.statistics[f"normalizer.0.{name}"][0] for name in ("mean", "var"))
    assert mean == pytest.approx(1000, abs=0.5)
    assert policy.encoded(shown[0]) == pytest.approx((raw - mean) / np.sqrt(var), abs=1e-3)


def test_an_onnx_model_normalizes_as_its_training_did(train, cli):
    pytest.importorskip("onnx")
    from trainables.evaluation.portable.verification import _session

    given = env("Signs", offset=1000.0) | {"wrappers": ["NormalizeObservation"], "n_envs": 2}
    quick = SMALL | {"learning_rate": 0.02, "gamma": 0, "train_freq": 1, "batch_size": 32}
    assert train(given, steps=400, params=quick) > 6
    assert cli("export", "out", "--format", "onnx", "-o", "model.onnx").status == 0
    raw = np.float32([[999, 1000], [1001, 1000]])
    (actions,) = _session(Path("model.onnx").read_bytes()).run(None, {"observation": raw})
    assert actions.tolist() == list(map(load_policy("out"), raw)) == [0, 1]


def test_statistics_outlive_a_checkpoint_and_go_with_start_from(tmp_path):
    given = env("normalized", form="vector") | {"n_envs": 2}
    first, again = trained("dqn", given, 100), training("dqn", given, 100)
    again.load_state_dict(archive.unpack(archive.pack(first.state_dict())))
    (tmp_path / "weights").write_bytes(first.weights())
    started = training("dqn", given, 100, start_from=str(tmp_path / "weights"))
    for run in (again, started):
        for name in ("normalizer.0.mean", "normalizer.0.var"):
            assert np.allclose(run.tensors()[name], first.tensors()[name], 0, 0.1)


@pytest.mark.parametrize("form", ["single", "vector", "copies", "async"])
def test_clipped_rewards_teach_and_the_environments_own_score(train, form):
    given = env("clipped", form=form)
    with closing(envs.make_envs(EnvConfig(**given), [0], 2, "test")) as made:
        made.reset()
        step = made.step(np.zeros((1, 2), int))
    assert (step.reward.tolist(), step.learning_reward.tolist()) == ([[5, 5]], [[1, 1]])
    assert train(given, eval={"episodes": 2}) == 35


def test_a_time_limit_without_a_last_observation_is_no_true_end():
    with closing(envs.make_envs(EnvConfig(**env("Forgetful")), [0], 2, "test")) as made:
        made.reset()
        *_, before, last = (made.step(np.zeros((1, 2), int)) for _ in range(3))
    assert last.episode_over.all() and not last.terminal.any()
    assert np.array_equal(last.successor, before.observation)


def test_eval_plays_every_copy_of_a_vector_environment(train, cli):
    train(env("uneven", copies=3), eval={"episodes": 12})
    assert cli("eval", "out", "--json").json["episode_lengths"] == [3, 4, 5] * 3 + [3, 3, 4]


def reacher(*wrappers, **keys):
    given = {"id": "tuner/GoalReacher-v0", "wrappers": list(wrappers)} | keys
    return closing(envs.make_envs(EnvConfig.model_validate(given), [0], 1, "test"))


def test_relabelled_rewards_pass_through_the_reward_wrappers():
    with reacher("awkward:Doubled", {"id": "ClipReward", "kwargs": {"max_reward": 2.5}}) as made:
        made.reset()
        goals = np.float32([[0, 0], [0.5, 0.5]])
        assert envs.goal_rules(made).rewards(goals[[0, 0]], goals).tolist() == [2.5, 1]
        envs.check_goal_rewards(made)


@pytest.mark.parametrize(
    ("wrappers", "keys", "words"),
    [
        (["awkward:Bonus"], {}, "earns 10 would earn 0"),
        (["NormalizeReward"], {}, "normalize_rewards"),
        ([], {"frame_skip": 3}, "^frame_skip"),
    ],
)
def test_rewards_that_hindsight_cannot_work_out_are_refused(wrappers, keys, words):
    with reacher(*wrappers, **keys) as made, pytest.raises(SettingError, match=words):
        envs.check_goal_rewards(made)


def test_breakout_serves_after_each_lost_life():
    given = EnvConfig(id="BreakoutNoFrameskip-v4", screen_size=8)
    with closing(envs.make_envs(given, [0], 1, "test")) as made:
        made.reset()
        made.step(np.ones((1, 1), int))
        assert any(made.step(np.zeros((1, 1), int)).episode_over.item() for _ in range(400))


def test_only_the_name_of_a_variable_is_stored(train, monkeypatch):
    monkeypatch.setenv("TOKEN", "open-sesame")
    train(env("Guarded", login={"at": ["me:${TOKEN}@host", "$${TOKEN}"]}))
    assert load_policy("out").make_env().login == {"at": ["me:open-sesame@host", "${TOKEN}"]}
    stored = b"".join(file.read_bytes() for file in Path("out").rglob("*") if file.is_file())
    assert b"${TOKEN}" in stored and b"open-sesame" not in stored


def test_a_variable_that_is_not_set_is_named(cli, write):
    given = {
        "id": "CartPole-v1",
        "wrappers": [{"id": "TimeLimit", "kwargs": {"max_episode_steps": "${NO_SUCH}"}}],
    }
    write(json.dumps({"algorithm": "dqn", "env": given, "steps": 99_999}))
    outcome = cli("check", "study.yaml")
    assert outcome.status == 2 and "NO_SUCH is not set" in outcome.err


def test_a_refusal_does_not_quote_a_value(cli, write, monkeypatch):
    monkeypatch.setenv("TOKEN", "open-sesame")
    given = {"id": "CartPole-v1", "kwargs": {"password": "${TOKEN}"}}
    write(json.dumps({"algorithm": "dqn", "env": given, "steps": 99_999}))
    outcome = cli("check", "study.yaml")
    assert "${TOKEN}" in outcome.err and "open-sesame" not in outcome.err


def test_a_value_is_taken_out_of_errors_however_they_quote_it(monkeypatch):
    monkeypatch.setenv("TOKEN", secret := "pa\\ss wörd")
    monkeypatch.setenv("GPU", "1")
    told = {"end": [f"{secret} {secret!r} pa%5Css%20w%C3%B6rd, 1 of 10"], "weights": b"1"}
    hidden = {"end": ["${TOKEN} '${TOKEN}' ${TOKEN}, ${GPU} of 10"], "weights": b"1"}
    assert redact(told, {"kwargs": ["${TOKEN}", "${GPU}"]}) == hidden


def test_n_envs_has_a_limit():
    with pytest.raises(ValidationError, match="65536"):
        EnvConfig(id="CartPole-v1", n_envs=1e6)
