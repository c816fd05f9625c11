"""`init` writes a study that `check` accepts, for each family of environments."""

from pathlib import Path

import pytest


@pytest.mark.parametrize(
    ("env", "file", "algorithm", "key"),
    [
        ("CartPole-v1", "cartpole.yaml", "dqn", "exploration_fraction"),
        ("Pendulum-v1", "pendulum.yaml", "sac", "tau"),
        ("ALE/Breakout-v5", "breakout.yaml", "dqn", "conv_layers"),
        ("MiniGrid-Empty-5x5-v0", "minigrid_empty_5x5.yaml", "dqn", "features_dim"),
        ("FetchReach-v4", "fetchreach.yaml", "sac", "hindsight"),
    ],
)
def test_init_writes_a_commented_study_that_fits(cli, env, file, algorithm, key):
    assert cli("init", "--env", env, "--json").json["file"] == file
    line = next(one for one in Path(file).read_text().splitlines() if one.startswith(f"  {key}:"))
    assert " # " in line
    checked = cli("check", file, "--sample", 3, "--json")
    assert (checked.json["study"]["algorithm"], checked.err) == (algorithm, "")
    assert len({sample["learning_rate"] for sample in checked.json["samples"]}) == 3
