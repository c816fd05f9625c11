import json
import subprocess
import sys
from pathlib import Path

import pytest

from trainables.common import command_line

PARAMS = {
    "lr": 1e-5,
    "low": -2.5e-7,
    "buffer": 1e5,
    "tau": 1.0,
    "on": True,
    "off": False,
    "clip": None,
    "layers": [64, 32],
    "name": "a b; $(touch x) {lr} ${HOME} 'q'",
    "optimizer": {"eps": 0.5},
    "agent.n-steps": 3,
}
VALUES = command_line.values_of({"params": PARAMS, "steps": 100}, 7, Path("/a folder"))


@pytest.mark.parametrize(
    ("command", "arguments"),
    [
        ("{seed} --n={steps} {dir}/tb", ["7", "--n=100", "/a folder/tb"]),
        ("{lr} {low} {buffer} {tau}", ["0.00001", "-0.00000025", "100000", "1.0"]),
        ("{on} {off} {clip}", ["True", "False", "None"]),
        ("{on?--fast} {off?--slow} --{off?no-}x", ["--fast", "--x"]),
        ("{layers} net:dict(arch={layers})", ["64", "32", "net:dict(arch=[64,32])"]),
        ("{name}", [PARAMS["name"]]),
        ("{optimizer.eps} {optimizer} {agent.n-steps}", ["0.5", '{"eps":0.5}', "3"]),
        ("""'{"a": {"b": {tau}}}' {}""", ['{"a": {"b": 1.0}}', "{}"]),
        ("""{{lr}} '{{"a": {tau}}}'""", ["{lr}", '{"a": 1.0}']),
        ("${COLOUR} $${COLOUR} $COLOUR", ["deep red", "${COLOUR}", "$COLOUR"]),
        ("a \\\n  b \\ c", ["a", "b", "c"]),
        (["a b", "{tau}"], ["a b", "1.0"]),
    ],
)
def test_values_go_in_after_the_split(command, arguments, monkeypatch):
    monkeypatch.setenv("COLOUR", "deep red")
    assert command_line.fill(command, VALUES) == arguments


def test_a_shell_gives_the_script_the_same_arguments_and_no_variable_is_written(monkeypatch):
    monkeypatch.setenv("COLOUR", "deep $red")
    echo = [sys.executable, "-Ic", "import json, sys; print(json.dumps(sys.argv[1:]))"]
    command = [*echo, "{name}", "", "--key=${COLOUR}!", "{layers}", "{dir}"]
    line = command_line.for_a_shell(command, VALUES)
    assert "deep" not in line
    told = subprocess.check_output(["sh", "-c", line])
    assert json.loads(told) == command_line.fill(command, VALUES)[3:]


@pytest.mark.parametrize(
    ("command", "title"),
    [("python -u src/dqn.py", "dqn.py"), ("python -m zoo.train -n 1", "zoo.train"), ("./a", "a")],
)
def test_the_title_names_what_runs(command, title):
    assert command_line.title(command) == title
