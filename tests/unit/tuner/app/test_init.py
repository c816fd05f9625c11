import sys

import pytest


def test_init_finds_a_users_file_from_the_studys_folder(cli, write, monkeypatch):
    write("from toys import Constant as Arm", "my sims/arm_sim.py")
    options = ("-o", "studies/a.yaml", "--set", "steps=7777", "--set", "env.kwargs.reward=3")
    assert cli("init", "--env", "my sims/arm_sim.py:Arm", *options).status == 0
    monkeypatch.chdir("studies")
    monkeypatch.setattr(sys, "path", [one for one in sys.path if "my sims" not in one])
    del sys.modules["arm_sim"]
    study = cli("check", "a.yaml", "--json").json["study"]
    assert (study["steps"], study["env"]["kwargs"]) == (7777, {"reward": 3})


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["--env", "CartPol-v1"], "Did you mean"),
        (["--env", "sim.py"], "sim.py:MyEnv"),
        (["--env", "toys:Unbounded"], "unbounded"),
        (["--env", "CartPole-v1", "--algorithm", "sac"], "Use dqn"),
        (["--env", "CartPole-v1", "--algorithm", "dnq"], "Did you mean 'dqn'"),
        (["--env", "CartPole-v1", "-o", "mine.yaml"], "exists"),
    ],
)
def test_init_refuses_and_overwrites_nothing(cli, write, tmp_path, options, words):
    mine = write("my work", "mine.yaml")
    outcome = cli("init", *options)
    assert outcome.status == 2
    assert words in outcome.err
    assert (list(tmp_path.iterdir()), mine.read_text()) == ([mine], "my work")
