import pytest

from tuner.cli import common


@pytest.mark.parametrize(
    ("typed", "offered"),
    [("tuner re", {"resume", "report"}), ("tuner run cart", {"cartpole"})],
)
def test_the_shell_completes_commands_and_studies(cli, monkeypatch, typed, offered):
    monkeypatch.setenv("_TUNER_COMPLETE", "complete_bash")
    monkeypatch.setenv("COMP_WORDS", typed)
    monkeypatch.setenv("COMP_CWORD", str(typed.count(" ")))
    assert set(cli().out.split()) == offered


def test_a_table_is_aligned_and_its_cells_stay_text(capsys):
    common.print_table([("[red]a", "1"), ("b\x1b", "100")], "left", "right")
    assert capsys.readouterr().out == "[red]a    1\nb\\x1b   100\n"
