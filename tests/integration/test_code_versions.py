"""A study's results come from one version of the user's code and data."""

# ruff: noqa: F811

import atexit
import shutil
import subprocess
import sys
from contextlib import closing
from functools import partial
from importlib import import_module
from pathlib import Path

import pytest

from paths import DATA
from projects import EDITS, PAID, SIMULATOR, STUDY, journal_data, project, rewrite, stopped, tuner  # noqa: F401
from trainables.common import file_use, versions
from trainables.training.checkpoint import Checkpoints
from trainables.worker import workplace
from tuner import load_policy
from tuner.engine import versioning
from tuner.engine.controller import StudyController
from tuner.executors.base import Action
from tuner.results import files
from tuner.results.code_copy import build_view, within
from tuner.results.reader import read_record
from tuner.results.recorder import Recorder
from tuner.study.inputs import discovery

SEARCH = "trials: 3\nscheduler: none\nconfirm: false\nsearch: random\n" + STUDY.replace(
    "params: {", "params: {gamma: {uniform: [0.5, 1]}, "
)


def returns(folder):
    episodes = Path(folder).glob("*/*/episodes.csv")
    lines = (line for path in episodes for line in path.read_text().split()[1:])
    return {float(line.split(",")[2]) for line in lines}


@pytest.fixture
def watchers(monkeypatch):
    """What is appended to the result is called whenever a run has sent messages."""
    watchers, on_messages = [], StudyController.on_messages

    def watched(controller, run, messages):
        if (action := on_messages(controller, run, messages)) is Action.CONTINUE:
            for watch in watchers:
                watch(controller.record)
        return action

    monkeypatch.setattr(StudyController, "on_messages", watched)
    return watchers


@pytest.mark.parametrize("name", EDITS)
def test_a_training_goes_on_with_the_stored_copy_and_names_what_changed(tuner, stopped, name):
    stopped()
    Path(name).write_text(EDITS[name])
    shifts = len(Path("shifts.csv").read_text())
    outcome = tuner("resume", "out")
    assert (outcome.status, f": {name}. It continues with" in outcome.err) == (0, True), outcome
    assert returns("out") == {PAID}
    assert len(Path("shifts.csv").read_text()) > shifts
    assert f"# Changed since the study began: {name}." in Path("out/best.yaml").read_text()


def test_the_copy_has_what_is_read_and_no_output_or_bystander(tuner, stopped):
    Path("a").mkdir()  # another study, named like the mode in which the simulator opens its log
    Path("a/journal.jsonl").write_text("{}")
    stopped()
    version = read_record(Path("out")).version
    assert set(version.files) == {*EDITS, "mine/__init__.py", "mine/meshes/cart.stl"}
    assert all(version.stored(next(Path("out").glob("code-*")), name) for name in version.files)
    for name in ("notes.txt", "shifts.csv"):
        Path(name).write_text("edited")
    assert "Changed" not in tuner("resume", "out").err


def test_a_folder_resumes_and_plays_with_its_project_gone(tuner, stopped, project, monkeypatch):
    stopped()
    shutil.move("out", project.parent / "moved")
    monkeypatch.chdir(project.parent)
    shutil.rmtree(project)
    assert tuner("resume", "moved", "--json").json["score"] == PAID
    assert tuner("eval", "moved", "--json").json["eval_return"] == PAID


@pytest.mark.parametrize("how", ["too large", "named absolutely", "opened absolutely"])
def test_a_change_with_no_copy_is_refused_until_it_is_undone(
    tuner, stopped, project, monkeypatch, how
):
    ore = project / "data/ore.txt"
    if how == "too large":
        ore.write_text("100" + " " * 10_000)
        monkeypatch.setattr(versioning, "MAX_COPY_BYTES", 5000)
    elif how == "opened absolutely":
        monkeypatch.setenv("MINE_HOME", str(project))
        source = SIMULATOR.replace("Path(ore)", "Path(os.environ['MINE_HOME'], ore)")
        Path("mine/sim.py").write_text(source)
    stopped(*[f"--set=env.kwargs.ore={ore}"] * (how == "named absolutely"))
    journal, before = Path("out/journal.jsonl").read_bytes(), ore.read_text()
    ore.write_text("5")
    outcome = tuner("resume", "out")
    assert (outcome.status, "ore.txt" in outcome.err, "--new-code" in outcome.err) == (2, 1, 1)
    assert Path("out/journal.jsonl").read_bytes() == journal
    ore.write_text(before)
    assert tuner("resume", "out", "--json").json["score"] == PAID


def test_the_weights_that_a_training_started_from_are_part_of_its_version(tuner, stopped):
    tuner("train", "study.yaml", "--out=first")
    stopped("--set=start_from=first")
    Path("first/trials/0000", files.WEIGHTS).unlink()
    outcome = tuner("resume", "out")
    assert (outcome.status, files.WEIGHTS in outcome.err) == (0, True)
    assert "as they were in training" in tuner("eval", "out").out


def test_with_no_score_yet_a_fix_is_taken(tuner, write, monkeypatch):
    monkeypatch.setattr("tuner.engine.failures.MAX_SECONDS_IF_NOTHING_HAS_WORKED", 0)
    write(SEARCH, "project/study.yaml")
    broken = SIMULATOR.replace("late = 0", "late = 1 / (self.total < 3)")
    Path("mine/sim.py").write_text(broken)
    tuner("run", "study.yaml", "--local", "--out=out")
    Path("mine/sim.py").write_text(SIMULATOR)
    assert "takes your code as it is now" in tuner("resume", "out", "--local").err
    assert returns("out") == {PAID}
    assert next(Path("out").glob("code-*/mine/sim.py")).read_text() == SIMULATOR


@pytest.mark.parametrize("name", ["mine/sim.py", "seam.txt"])
def test_an_edit_while_a_search_runs_reaches_no_trial(tuner, watchers, project, write, name):
    write(SEARCH, "project/study.yaml")
    edit = ["cp", write(EDITS[name], "edited"), project / name]  # not by this watched process
    watchers.append(lambda record: len(record.trials) == 1 and subprocess.run(edit, check=True))
    outcome = tuner("run", "study.yaml", "--local", "--out=out")
    assert (outcome.status, outcome.out.count(f"{name}. It continues")) == (0, 1), outcome.out
    assert [trial.score for trial in read_record(Path("out")).trials] == [PAID] * 3
    assert returns("out") == {PAID}


def test_confirm_uses_the_stored_copy_and_its_runs_stand_in_for_lost_weights(
    tuner, watchers, write
):
    write(SEARCH, "project/study.yaml")
    tuner("run", "study.yaml", "--local", "--out=out", "--set=trials=1")
    Path("data/ore.txt").write_text(EDITS["data/ore.txt"])
    assert "data/ore.txt. It continues" in tuner("confirm", "out", "--local", "--seeds=2").err
    assert returns("out") == {PAID}
    seeds = [run.seeds[0] for run in read_record(Path("out")).confirmation_runs]
    assert tuner("eval", "out", "--seed", seeds[0], "--json").json["seed"] == seeds[0]
    Path("out/trials/0000", files.WEIGHTS).unlink()
    assert tuner("eval", "out", "--json").json["seed"] == seeds[-1]


def test_an_edit_while_a_training_runs_does_not_reach_it(tuner, project, write, watchers):
    edit = ["cp", write("-1000", "edited"), project / "seam.txt"]
    watchers.append(lambda record: record.trials[0].steps and subprocess.run(edit, check=True))
    assert tuner("train", "study.yaml", "--out=out", "--json").json["score"] == PAID
    assert returns("out") == {PAID}


def test_a_checkpoint_that_cannot_be_read_stops_a_training_resumably(tuner, stopped, monkeypatch):
    stopped()
    with monkeypatch.context() as patch:
        patch.setattr(Checkpoints, "load", lambda *_: 1 / 0)
        outcome = tuner("resume", "out")
    assert (outcome.status, "resume out" in outcome.err) == (1, True)
    assert read_record(Path("out")).state == "interrupted"
    assert "from its checkpoint" in tuner("resume", "out").out


def test_new_code_begins_a_warm_study_beside_the_old_one(tuner, watchers, write):
    write(SEARCH, "project/study.yaml")
    tuner("run", "study.yaml", "--local", "--out=out")
    before = {path: path.read_bytes() for path in Path("out").rglob("*") if path.is_file()}
    Path("mine/sim.py").write_text(EDITS["mine/sim.py"])
    assert tuner("resume", "out", "--local", "--new-code", "--json").json["folder"] == "out-2"
    assert returns("out-2") == {PAID - 2}
    assert read_record(Path("out-2")).earlier["points"]
    assert before == {path: path.read_bytes() for path in before}


def test_eval_says_which_version_it_plays(tuner):
    tuner("train", "study.yaml", "--out=out")
    assert "as they were in training" in tuner("eval", "out").out
    Path("mine/config.json").write_text(EDITS["mine/config.json"])
    stored, new = tuner("eval", "out", "--json"), tuner("eval", "out", "--json", "--new-code")
    assert (stored.json["eval_return"], new.json["eval_return"]) == (PAID, PAID - 20)
    assert ("stored copy of mine/config" in stored.err, "present version" in new.err) == (1, 1)
    with pytest.warns(UserWarning, match="stored copy"):
        env = load_policy("out").make_env()
    env.reset()
    assert sum(env.step(0)[1] for _ in range(4)) == PAID
    tuner("export", "out", "-o", "best.yaml")
    assert tuner("train", "best.yaml", "--json").json["score"] == PAID


def test_an_older_folder_is_compared_with_its_copy(tuner, project, monkeypatch):
    monkeypatch.chdir(shutil.copytree(DATA / "released", project / "old"))
    Path("slide.py").write_text("raise ImportError('edited')")
    workplace.forget(["slide"])
    outcome = tuner("resume", "stopped/dqn", "--trust")
    assert (outcome.status, "slide.py. It continues" in outcome.err) == (0, True), outcome


def test_an_export_tells_of_other_libraries_and_of_an_environment_that_does_not_repeat(
    tuner, stopped
):
    stopped()
    created, *rest = journal_data("out")
    now, created["versions"]["torch"] = created["versions"]["torch"], "1.0"
    rewrite(Path("out"), [created | {"repeatable": False}, *rest])
    tuner("resume", "out")
    text = tuner("export", "out").out
    assert (f"went on with torch {now}" in text, "does not repeat" in text) == (True, True)
    assert tuner("export", "out", "--json").json["evidence"]["later_versions"][0]["torch"] == now


@pytest.mark.parametrize(
    ("setting", "fix"), [("steps=3", "TimeLimit"), ("objective=success_rate", "is_success")]
)
def test_a_training_with_no_score_fails_and_names_the_fix(tuner, setting, fix):
    early = ("--set=params.learning_starts=0", "--set=params.train_freq=1")
    outcome = tuner("train", "study.yaml", "--out=out", "--set", setting, *early)
    assert (outcome.status, fix in outcome.err) == (1, True), outcome
    assert read_record(Path("out")).state == "failed"


def test_trials_that_failed_with_scores_do_not_go_on_with_other_code(tuner, stopped):
    stopped()
    created, *rest = journal_data("out")
    rewrite(Path("out"), [created | {"study": created["study"] | {"trials": 1}}, *rest])
    Path("mine/sim.py").write_text(EDITS["mine/sim.py"])
    with closing(Recorder.take(Path("out"))) as recorder:
        code = versioning.StudyCode(recorder, print, 0)
        code.restore()
        assert Path(code.import_paths[0], "mine/sim.py").read_text() == SIMULATOR


def paid(env):
    env.reset()
    return sum(env.step(0)[1] for _ in range(4))


@pytest.mark.filterwarnings("ignore:.*stored copy")
def test_each_policy_keeps_its_version_and_so_does_its_caller(tuner, project, monkeypatch):
    tuner("train", "study.yaml", "--out=old")
    Path("mine/sim.py").write_text(EDITS["mine/sim.py"])
    tuner("train", "study.yaml", "--out=new")
    monkeypatch.syspath_prepend(project)
    own = import_module("mine.sim")
    old = load_policy("old")
    assert (paid(old.make_env()), import_module("mine.sim")) == (PAID, own)
    new = load_policy("new")
    assert [paid(one.make_env()) for one in (old, new)] == [PAID, PAID - 2]


def test_nothing_that_code_writes_beside_the_stored_copy_is_lost(write, tmp_path, monkeypatch):
    at_exit = []
    monkeypatch.setattr(atexit, "register", lambda *call: at_exit.append(partial(*call)))
    names = ("best.txt", "log.db", "sim.py")
    best, log, module = (write("before", f"project/{name}") for name in names)
    source = write("stored", "copy")
    inside = within(build_view({log: source, module: source}, [log.parent]), log.parent)
    (inside / "draft").write_text("better")
    (inside / "draft").replace(inside / best.name)
    (inside / log.name).write_text("written from C")
    at_exit.pop()()
    assert [path.read_text() for path in (best, log, module)] == ["better", "before", "before"]
    assert [path.read_text() for path in log.parent.glob("*.tuner-code-*")] == ["written from C"]


def test_a_file_that_is_known_is_not_examined_again(tuner, watchers, write, monkeypatch):
    """Every worker tells of each file of a data set that it reads."""
    write(SEARCH, "project/study.yaml")
    examined = []
    watchers.append(lambda _: file_use.watch())
    monkeypatch.setattr(
        discovery, "is_credential", lambda path, imported: examined.append(path.name)
    )
    tuner("run", "study.yaml", "--local", "--out=out")
    assert examined.count("seam.txt") == 1


def test_a_restarted_simulators_port_is_read_anew(tuner, stopped):
    Path("shaft.port").write_text("0")
    Path("mine/sim.py").write_text(f"{SIMULATOR}\nPAY += int(Path('shaft.port').read_text())")
    stopped()
    Path("shaft.port").write_text("1")
    assert tuner("resume", "out", "--json").json["score"] == PAID + 1


def test_an_export_tells_of_an_upgrade_of_a_library_that_the_study_names(tuner, stopped, write):
    def install(version):
        write(f"Name: Mine\nVersion: {version}", "project/mine.dist-info/METADATA")
        write("mine", "project/mine.dist-info/top_level.txt")
        versions._providers.cache_clear()

    sys.path.append(str(Path.cwd()))
    install("1.0")
    stopped()
    install("2.0")
    tuner("resume", "out")
    assert "went on with Mine 2.0" in tuner("export", "out").out
