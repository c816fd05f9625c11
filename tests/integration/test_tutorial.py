"""The tutorial can be followed, and shows what the commands print."""

import re
import runpy
import shlex

from paths import ROOT

RUNNER = runpy.run_path(ROOT / "docs/run_tutorial.py")


def without_numbers(text):
    return re.sub(r"[\d,. ]+", " ", text)


def test_the_tutorial_runs_with_fewer_steps_and_trials(cli, capfd, monkeypatch):
    monkeypatch.setenv("COLUMNS", "100")
    printed = {}

    def run(command):
        if command[0] == "python":
            runpy.run_path(command[1])
            output = capfd.readouterr().out
        else:
            outcome = cli(*command[1:])
            assert outcome.status == 0, outcome.err
            output = outcome.err + outcome.out
        printed[shlex.join(command)] = without_numbers(output)
        return output

    tutorial = RUNNER["PAGE"].read_text()
    short = re.sub(r"(?m)^steps: \S+", "steps: 1_200", tutorial)
    RUNNER["follow"](re.sub(r"(?m)^trials: \S+", "trials: 3", short), run)
    assert printed
    for command, shown in RUNNER["COMMAND"].findall(tutorial):
        assert without_numbers(shown).splitlines()[0] in printed[command], "run: make tutorial"
