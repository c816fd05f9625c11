"""The studies in the guides to the built-in learners run, shortened."""

import re

import pytest

from paths import ROOT
from tuner import load_policy, load_trials

BRIEF = ("confirm=false", "compile=false", "eval.episodes=2")


def blocks(page, language):
    text = (ROOT / "docs/how-to" / page).read_text()
    return re.findall(rf"^```{language}\n(.*?)^```", text, re.M | re.S)


@pytest.fixture
def run(cli, write):
    def run(text, *sets):
        options = [word for one in (*BRIEF, *sets) for word in ("--set", one)]
        outcome = cli("run", write(text), "--local", *options)
        assert outcome.status == 0, outcome.err
        return load_trials("runs/study")

    return run


def test_ppo_is_tuned_and_its_winner_plays_as_it_was_evaluated(run, cli):
    sets = (
        "steps=2048",
        "trials=2",
        "params.n_epochs=1",
        "objective=eval_return",
        "eval.every=2048",
    )
    trials = run(blocks("ppo.md", "yaml")[0], *sets)
    played = cli("eval", "runs/study", "--json").json
    assert played["eval_return"] == pytest.approx(trials["score"].max(), rel=1e-3)
    policy = load_policy("runs/study")
    assert policy.spaces[1].contains(policy(policy.make_env().reset()[0]))


def test_ppo_is_compared_with_dqn(run):
    trials = run(blocks("ppo.md", "yaml")[1], "steps=512", "trials=4")
    assert set(trials["params.algorithm"]) == {"dqn", "ppo"}


def test_the_masked_game_is_learned_and_played(run, write):
    game, playing = blocks("action-masks.md", "python")
    write(game, "nim.py")
    sets = ("steps=1280", "trials=1", "baseline.learning_rate=0.01", "params.n_epochs=4")
    assert run(blocks("action-masks.md", "yaml")[0], *sets)["eval_return"].item() == 1
    exec(playing, names := {})
    assert names["info"]["action_mask"][names["action"] - 1]


def test_an_own_networks_width_is_searched(run, write):
    write(blocks("own-network.md", "python")[0], "networks.py")
    trials = run(blocks("own-network.md", "yaml")[0], "steps=200", "trials=2", "baseline=false")
    width = trials["params.features_extractor_kwargs.width"].get(trials.attrs["best"]["trial"])
    (extractor,) = load_policy("runs/study").learner.network.extractors
    assert extractor.outputs == width
