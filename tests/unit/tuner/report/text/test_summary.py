"""Names, values, reasons and tracebacks reach the terminal as text."""

import re

import pytest

from reported import completed, write_journal
from tuner.core.clock import Clock
from tuner.report.text.display import ConsoleDisplay
from tuner.report.text.progress import Progress
from tuner.report.text.summary import make_console
from tuner.results.reader import read_record

ODD = "[red]a[/b]:smile:\x1b]0;b\x07\x9b2J\r\u202e\udcff"
SHOWN = r"[red]a[/b]:smile:\x1b]0;b\x07\x9b2J\r\u202e\udcff"


@pytest.fixture
def folder(tmp_path):
    failed = completed(1) | {"ended": {"state": "failed", "reason": ODD, "traceback": ODD}}
    trials = [completed(2, **{f"key{ODD}": f"{ODD}\nWinner: me"}), failed]
    return write_journal(tmp_path / "s", trials, name=ODD, keys={})


def assert_is_text(out):
    assert SHOWN in out
    assert not re.search(r"[\x07\x9b\u202e]|\x1b]|\nWinner: me", out)


def test_status_and_show(cli, folder):
    assert_is_text(cli("status", folder).out)
    assert_is_text(cli("show", folder, 1).out)


@pytest.mark.parametrize("terminal", ["0", "1"])
def test_a_running_studys_view(folder, capsys, monkeypatch, terminal):
    for name, value in {"TTY_COMPATIBLE": terminal, "TERM": "xterm", "COLUMNS": "300"}.items():
        monkeypatch.setenv(name, value)
    record, console = read_record(folder), make_console()
    trials, record.trials = record.trials, []
    with Progress(console, record, lambda: 0, Clock(0)) as refresh:
        record.trials = trials
        refresh()
    assert_is_text(capsys.readouterr().out)
    ConsoleDisplay().notify(ODD)
    assert_is_text(capsys.readouterr().out)
