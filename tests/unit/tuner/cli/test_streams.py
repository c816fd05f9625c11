"""A user's values cannot steer the terminal through plain output or errors."""

import json
import sys

import pytest
from rich.console import Console
from ruamel.yaml import YAML

from scripted import search
from tuner.cli import main, streams

NASTY = "a\x1b[2J\x07\r\x9b\u202eb"
SPELT = r"a\x1b[2J\x07\r\x9b\u202eb"
STUDY = (
    "algorithm: dqn\nenv: {id: toys:Constant, kwargs: {}}\nsteps: 8\nparams: {learning_starts: 0}\n"
)


def assert_spelt_out(text):
    assert SPELT in text
    assert all(one.isprintable() or one in "\n\t" for one in text)


@pytest.mark.parametrize(
    "arguments",
    [
        ("status", NASTY),
        ("check", f"{NASTY}.yaml"),
        ("check", "study.yaml", "--set", f"env={json.dumps(NASTY)}"),
        ("train", "study.yaml", "--set", "compile=false", "--out", NASTY),
        ("schema", "-o", NASTY),
        ("init", "--env", "CartPole-v1", "-o", f"{NASTY}/a.yaml"),
    ],
)
def test_messages_and_errors_spell_them_out(cli, write, arguments):
    write(STUDY)
    outcome = cli(*arguments)
    assert_spelt_out(outcome.out + outcome.err)


def test_a_printed_export_keeps_its_values(cli, new_study):
    name = "a\x9b\u202eb"
    folder = search(new_study("trials=1", f"name={json.dumps(name)}"), lambda _: 1.0).folder
    printed = cli("export", folder).out
    assert "\x9b" not in printed
    assert YAML(typ="safe").load(printed)["name"] == f"{name}-trial-0"
    assert cli("export", folder, "--json").json["name"] == f"{name}-trial-0"


def test_colours_and_a_users_own_output_pass(capfd, monkeypatch):
    monkeypatch.setattr(sys, "stdout", sys.stdout)
    monkeypatch.setattr(sys, "stderr", sys.stderr)
    streams.outlive_readers()
    Console(force_terminal=True, color_system="standard", no_color=False).print("x", style="red")
    print("\r50%")
    assert capfd.readouterr().out == "\x1b[31mx\x1b[0m\n\r50%\n"


def test_a_traceback_spells_them_out(capfd, monkeypatch):
    def fail(**_):
        raise RuntimeError(NASTY)

    for name in ("stdout", "stderr", "excepthook"):
        monkeypatch.setattr(sys, name, getattr(sys, name))
    monkeypatch.setattr("tuner.cli.app", fail)
    with pytest.raises(RuntimeError) as raised:
        main()
    sys.excepthook(RuntimeError, raised.value, raised.tb)
    assert_spelt_out(capfd.readouterr().err)
