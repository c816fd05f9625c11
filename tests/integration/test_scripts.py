"""Studies of a user's script, through the commands."""

import json
import os
import re
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest

import scripts
from paths import ROOT
from projects import journal_data, rewrite
from scripts import STUDY, calls, make_project
from trainables.worker import workplace
from tuner import TunerError, load_policy, run_study

RUN = ("run", "project/study.yaml", "--local", "--out=out")
STOP_ONCE = """
if x == 5 and not os.path.exists("stopped"):
    open("stopped", "w").close()
    from pathlib import Path
    Path("../out/.stop").touch()
    time.sleep(600)
"""


@pytest.fixture(autouse=True)
def quick(monkeypatch):
    monkeypatch.setattr(os, "fsync", lambda _: None)
    yield
    workplace.import_from([], None)


@pytest.fixture
def project(tmp_path):
    return lambda *edits, **more: make_project(tmp_path / "project", *edits, **more)


def states(status):
    return {one["params"]["x"]: (one["state"], one["steps"]) for one in status["trials"]}


def test_the_how_to_runs_as_it_is_written(cli, tmp_path):
    page = (ROOT / "docs/how-to/own-script.md").read_text()
    study, commands = (re.search(f"```{kind}\n(.*?)```", page, re.S)[1] for kind in ("yaml", "sh"))
    shutil.copytree(ROOT / "examples", "examples")
    assert Path("examples/q_learning.yaml").read_text().endswith(study)
    told = [cli(*shlex.split(line, comments=True)[1:]) for line in commands.splitlines()]
    assert [one.status for one in told] == [0] * 4
    check, _, show, export = (one.out for one in told)
    status = cli("status", "runs/q_learning", "--json").json
    assert "pruned" in {trial["state"] for trial in status["trials"]}
    assert status["best"]["confirmed"]["verdict"] == "better"
    assert "gave its episode_return" in check

    again = subprocess.check_output(["sh", "-c", export], text=True).splitlines()
    assert show.split()[-2:] == again[-1].split()
    returns = [float(line.rpartition("=")[2]) for line in again[-10:]]
    assert sum(returns) / 10 == status["best"]["score"]
    assert cli("train", "runs/q_learning/best.yaml", "--json").json["score"] == sum(returns) / 10
    assert cli("report", "runs/q_learning").status == 0
    assert "q_learning.py" in Path("runs/q_learning/report.html").read_text()
    for command in (["eval"], ["collect", "-o", "a.npz"], ["export", "--format=sb3"]):
        refused = cli(command[0], "runs/q_learning", *command[1:])
        assert (refused.status, "script" in refused.err) == (2, True)
    with pytest.raises(TunerError, match="only its own code can load"):
        load_policy("runs/q_learning")


def test_a_resumed_study_keeps_its_version_of_the_script_and_its_data(cli, project, write):
    reads = "import helper; bonus = helper.BONUS + int(open('bonus' + '.txt').read())"
    folder = project(reads + STOP_ONCE)
    helper, data = write("BONUS = 10", "project/helper.py"), write("100", "project/bonus.txt")
    assert cli(*RUN).status == 143
    assert scripts.survivors(folder) == []
    helper.write_text("BONUS = -10")
    data.write_text("-100")
    (folder / "train.py").write_text("raise SystemExit('edited')")
    resumed = cli("resume", "out", "--local", "--json")
    assert "stored copy" in resumed.err
    assert states(resumed.json) == {
        **dict.fromkeys((3, 5), ("completed", 200)),
        **dict.fromkeys((1, 2), ("pruned", 40)),
    }
    assert resumed.json["best"]["score"] == pytest.approx(115, abs=0.01)
    assert [call["x"] for call in calls(folder)] == ["3", "5", "5", "1", "2"]
    assert calls(folder)[1]["seed"] == calls(folder)[2]["seed"]


@pytest.mark.drill
def test_a_file_that_the_script_writes_is_no_input_though_the_command_names_it(cli, project):
    folder = project(study=STUDY.replace("steps={steps}", "steps={steps} log=calls.jsonl"))
    (folder / "calls.jsonl").touch()
    os.utime(folder / "calls.jsonl", (0, 0))
    outcome = cli(*RUN)
    assert (outcome.status, "Changed" in outcome.out, len(calls(folder))) == (0, False, 4)


def test_someone_elses_command_runs_only_with_consent(cli, project):
    folder = project("open(args['dir'] + '/copy.py', 'w').close()", study=with_dir())
    assert cli(*RUN, "--set=trials=1").status == 0
    shutil.copytree("out", "copy")
    assert cli("resume", "copy", "--local", "--set=trials=2").status == 0
    events = json.loads(json.dumps(journal_data("out")).replace("x={x}", "x={x} theirs=1"))
    rewrite("out", events)
    for command in (["resume", "out", "--set=trials=2"], ["confirm", "out"]):
        refused = cli(*command, "--local")
        assert (refused.status, "--trust" in refused.err) == (2, True)
    assert not any("theirs" in call for call in calls(folder))
    assert cli("resume", "out", "--set=trials=2", "--local", "--trust").status == 0
    assert "theirs" in calls(folder)[-1]


def with_dir():
    return STUDY.replace("steps={steps}", "steps={steps} dir={dir}")


def test_a_pattern_that_matches_nothing_stops_the_study_until_the_script_is_mended(cli, project):
    folder = project("print('iteration 5, reward 3'); sys.exit()")
    for status, command in ((2, ("check", "project/study.yaml")), (1, RUN)):
        outcome = cli(*command)
        assert outcome.status == status
        assert "    iteration 5, reward 3\nread.pattern: step=(?P<step>" in outcome.err
    assert len(calls(folder)) == 2
    project()
    assert states(cli("resume", "out", "--local", "--json").json)[3] == ("completed", 200)


def test_check_waits_only_so_long_and_leaves_no_process(cli, project):
    folder = project("print('loading'); time.sleep(600)")
    outcome = cli("check", "project/study.yaml", "--seconds=0.5")
    assert (outcome.status, "raise --seconds" in outcome.err) == (2, True)
    assert scripts.survivors(folder) == []


@pytest.mark.parametrize("name", ["fuel", "feul"])
def test_a_constraint_that_the_script_never_gives_is_warned_of(cli, project, name):
    study = STUDY.replace(r" fuel=(?P<fuel>\S+)", rf"( {name}=(?P<fuel>\S+))?")
    project(study=study + "constraints: {fuel: {max: 99}}")
    for outcome in cli("check", "project/study.yaml"), cli(*RUN, "--set=trials=1"):
        warned = "gave no value for fuel" in outcome.out + outcome.err
        assert (outcome.status, warned) == (0, name == "feul")


def test_require_and_same_as_take_a_scripts_keys_with_dots(cli, project):
    study = STUDY.replace("x={x}", "x={opt.x} y={y} {opt}").replace("x: ", "opt.x: ")
    more = "  opt: adam\n  y: {same_as: params.opt.x, times: 2}\nrequire: [opt.x > 1, y < 10]"
    folder = project(study=study + more)
    assert cli(*RUN).status == 0
    assert sorted((call["x"], call["y"]) for call in calls(folder)) == [("2", "4"), ("3", "6")]


def test_a_crash_fails_only_its_trial_and_no_secret_is_kept(cli, project, monkeypatch):
    monkeypatch.setenv("SIM_TOKEN", "hunter2hunter2")
    crash = "if (x, step) == (5, 30): print('.' * 99_999, os.environ); sys.exit('out of luck')"
    folder = project("", crash)
    assert states(cli(*RUN, "--json").json)[5] == ("failed", 20)
    assert [call["x"] for call in calls(folder)].count("5") == 1
    assert cli("show", "out", 1).out.endswith("    out of luck\n")
    kept = [path.read_bytes() for path in Path("out").rglob("*") if path.is_file()]
    assert not any(b"hunter2" in content for content in kept)
    assert "${SIM_TOKEN}" in Path("out/trials/0001/output.log").read_text()


def test_the_lowest_cost_wins_among_those_that_keep_the_score(cli, project):
    project(study=STUDY + "objective: {metric: fuel, mode: min}\nconstraints: {score: {min: 1.5}}")
    best = cli(*RUN, "--set=scheduler=none", "--set=confirm={top: 2, seeds: 2}", "--json").json[
        "best"
    ]
    assert (best["params"]["x"], best["score"], best["confirmed"]["scores"]) == (2, 4, [4, 4])


def test_names_with_dots_or_of_our_own_keys_belong_to_the_script(cli, project):
    more = "  agent: dqn\n  agent.lr: {choice: [1, 2]}\n  env: {choice: [a, b]}\n"
    text = STUDY.replace("x={x}", "x={x} agent={agent} lr={agent.lr} env={env}") + more
    folder = project(study=text.replace("{x: 3}", "{agent.lr: 2, env: b}"))
    assert cli("train", "project/study.yaml").status == 0
    assert cli("train", "project/study.yaml", "--set=params.agent.lr=7").status == 0
    given = [(call["agent"], call["lr"], call["env"]) for call in calls(folder)]
    assert given == [("dqn", "2", "b"), ("dqn", "7", "b")]


@pytest.mark.drill
def test_a_scripts_own_env_key_is_ablated_like_any_other(cli, project):
    project(study=STUDY.replace("x={x}", "x={env.x}").replace(" x: ", " env.x: "))
    assert cli(*RUN, "--set=baseline={env.x: 3}", "--set=trials=2").status == 0
    assert cli("ablate", "out", "--local", "--seeds=2").status == 0
    assert sorted(call["x"] for call in calls("project")[2:]) == ["3", "3", "5", "5"]


@pytest.mark.drill
def test_a_mapping_in_python_starts_its_command_in_the_working_directory(project, monkeypatch):
    monkeypatch.chdir(project())
    study = {"command": "python train.py x={x} seed=1 steps=100", "steps": 50, "trials": 1}
    study |= {"read": r"=(?P<step>\d+) score=(?P<score>\S+)", "params": {"x": 2}}
    trials = run_study(study, local=True, quiet=True)
    assert list(trials["score"]) == [1.001]
    assert "no {seed}" in trials.attrs["best"]["confirmed"]["caveats"][0]


def test_plan_times_the_script(cli, project):
    project()
    told = cli("plan", "project/study.yaml", "--json").json
    assert (told["trials"], told["rungs"], told["trial_seconds"]["median"] > 0) == (
        4,
        [40, 110],
        True,
    )


SWEEP = """
program: train.py
method: grid
metric: {name: train/fuel, goal: minimize}
parameters:
  x: {values: [3, 2]}
  total-timesteps: {value: 50}
  seed: {values: [1, 2]}
  net: {parameters: {arch: {value: [64, 64]}, kind: {value: "dict(a={1})"}}}
  double: {values: [true]}
  noisy: {value: false}
command: ["${env}", "${interpreter}", -S, "${program}", "a b{c}", "${args_no_boolean_flags}"]
"""


def test_an_imported_sweep_runs_its_own_program_with_its_own_names(cli, write, project):
    folder = project()
    source = (folder / "train.py").read_text().replace("word.part", "word.lstrip('-').part")
    (folder / "train.py").write_text(source.replace('args["steps"]', 'args["total-timesteps"]'))
    write(SWEEP, "project/sweep.yaml")
    assert cli("import", "project/sweep.yaml", "--keep-program", "-o", "study.yaml").status == 0
    best = cli("run", "study.yaml", "--local", "--set=confirm=false", "--json").json["best"]
    assert (best["params"]["x"], best["score"]) == (2, 4)
    first = {key: value for key, value in calls(folder)[0].items() if key not in ("pid", "seed")}
    assert first == {
        **{"a b{c}": "", "x": "3", "total-timesteps": "50", "double": ""},
        **{"net.arch": "[64, 64]", "net.kind": "dict(a={1})"},
    }
    assert len({call["seed"] for call in calls(folder)}) == 4
