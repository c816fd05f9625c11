import pytest


@pytest.mark.parametrize(
    ("typed", "offered"),
    [("tuner re", {"resume", "report"}), ("tuner run cart", {"cartpole", "cartpole_ppo"})],
)
def test_the_shell_completes_commands_and_studies(cli, monkeypatch, typed, offered):
    monkeypatch.setenv("_TUNER_COMPLETE", "complete_bash")
    monkeypatch.setenv("COMP_WORDS", typed)
    monkeypatch.setenv("COMP_CWORD", str(typed.count(" ")))
    assert set(cli().out.split()) == offered
