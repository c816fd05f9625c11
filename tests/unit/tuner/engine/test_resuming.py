"""Searches that stop and go on, on scripted scores."""

import json
import os
import resource
import shutil
import signal
import time
from pathlib import Path

import pytest
import yaml

from paths import DATA
from scripted import cut_off, ended, gist, play, report, resumed, saved
from scripted import noisy_score as score
from trainables.common.messages import Restored, Suspended
from tuner.core.errors import InputError
from tuner.engine import resuming
from tuner.engine.confirm.request import read_request
from tuner.report.documents import trial_document
from tuner.report.text.resumption import resumption_lines
from tuner.results import files
from tuner.results.events import FORMAT, Lost, Started
from tuner.results.journal import Journal
from tuner.results.reader import read_record
from tuner.study.file.bundled import bundled_studies

ALGORITHMS = """
algorithm: {choice: [{name: td3, params: {policy_delay: {int: [1, 3]}}}, sac]}
env: {id: Pendulum-v1, kwargs: {g: {uniform: [8, 12]}}}
eval_env: Pendulum-v1
steps: 1000
baseline: {tau: 0.5, n_steps: 2}
params: {gamma: {uniform: [0, 1]}, tau: {choice: [0.1, {loguniform: [0.01, 0.05]}]}}
"""
TASKS = """
algorithm: dqn
env: [CartPole-v1, {id: Acrobot-v1, score_range: [-500, -80], n_envs: {int: [1, 4]}}]
steps: 1000
params: {gamma: {uniform: [0, 1]}, net_arch: {choice: [[8], [8, 8]]}}
"""


@pytest.mark.parametrize(
    "text", [ALGORITHMS, TASKS, *map(Path.read_text, bundled_studies().values())]
)
def test_the_journal_alone_gives_the_same_study(new_study, text):
    def first_trials(controller):
        jobs = [controller.next_job() for _ in range(4)]
        controller.stop("interrupted", "stopped")
        return [each.config for each in jobs], controller.study.resolved()

    stopped = new_study("name=same", "compile=false", text=text)
    stopped.stop("interrupted", "stopped")
    again = resumed(stopped.record.folder)
    assert first_trials(again) == first_trials(new_study("name=same", "compile=false", text=text))


def test_a_warm_start_resumes_when_the_earlier_study_is_gone(new_study):
    earlier = play(new_study(), score).folder
    whole, stopped = (new_study(f"warm_start={earlier}", "seed=1") for _ in range(2))
    stopped.stop("interrupted", "stopped")
    shutil.rmtree(earlier)
    record = play(resumed(stopped.record.folder), score)
    assert (gist(record), record.trials[1].origin) == (gist(play(whole, score)), "warm")


def test_a_finished_study_grows_and_is_confirmed_anew_and_only_once(new_study):
    before = play(new_study("trials=6", "confirm={top: 1, seeds: 2}"), score)
    grown = play(resumed(before.folder, "trials=10"), score)
    assert (grown.state, len(grown.trials), grown.trials[:6]) == ("finished", 10, before.trials)
    assert {trial.origin for trial in grown.trials[6:]} == {"modelled"}
    assert not set(grown.confirmed["seeds"]) & set(before.confirmed["seeds"])
    assert yaml.safe_load((before.folder / "study.yaml").read_text())["trials"] == 10
    assert resumed(before.folder, "trials=10") is None
    assert len(list(before.folder.glob("trials/*/weights.safetensors"))) <= 6


def test_a_later_confirmation_keeps_every_candidate_and_growing_keeps_confirming(new_study):
    ranks = {0.99: 9.0}  # the baseline leads the search
    record = play(
        new_study("trials=5", "scheduler=none", "confirm={top: 3, seeds: 2}"),
        lambda config, _: ranks.get(config["params"]["gamma"], config["params"]["gamma"]),
    )
    assert read_request(record, ["confirm.seeds=4"]).confirm.top == 3
    record.study["confirm"] = False
    assert resuming.with_implied_changes(record, {"trials": 6})["confirm"] == {"top": 3, "seeds": 2}


def test_a_failure_while_stopping_is_not_the_trials_own(new_study):
    controller = new_study()
    controller.next_job()
    controller.receive(0, saved(100))
    controller._stops.on_signal(signal.SIGINT, None)
    assert not controller.receive(0, ended("failed", "EOF"))
    controller.finish()
    assert resumed(controller.record.folder).next_job().checkpoints.names == ("state-100",)


def test_a_search_that_met_its_time_limit_goes_on_only_when_given_more(new_study, clock):
    def wait(config, steps):
        clock[0] += steps / 100

    folder = play(new_study("time_limit=30s", "scheduler=none"), score, wait).folder
    assert (len(read_record(folder).trials), resumed(folder)) == (3, None)
    assert len(play(resumed(folder, "time_limit=1h"), score, wait).trials) == 12


def test_resume_says_what_it_restored_and_hands_the_checkpoints_on(new_study):
    controller = new_study()
    controller.next_job(), controller.next_job()
    for steps in (100, 200, 300):
        controller.receive(0, report(steps, 1.0) + saved(steps))
    assert not controller.receive(0, [*saved(350), Suspended()])
    controller.stop("interrupted", "stopped")
    again = resumed(controller.record.folder)
    said = "\n".join(resumption_lines(again.record, again.plan.scheduler.rungs))
    for part in (
        "history of 2 trials",
        "1 at 200",
        "checkpoint at step 350",
        "1 has no checkpoint",
    ):
        assert part in said
    job = again.next_job()
    assert (job.checkpoints.names, job.reported_steps) == (
        ("state-300", "state-350"),
        300,
    )
    again.receive(0, [Restored(350, 2, None)])
    assert "2 episodes restarted" in again.notices[-1]
    record = read_record(again.record.folder)
    assert trial_document(record, record.trials[0])["restorations"][0]["restarted"] == 2


def test_episodes_that_the_journal_never_had_are_not_counted_twice(new_study):
    controller = new_study()
    controller.next_job()
    controller.receive(0, report(100, 1.0, episodes=[[(50, 1.0)]]))
    controller.stop("interrupted", "stopped")
    folder = controller.record.folder / "trials/0000"
    with (folder / files.EPISODES).open("a") as file:
        file.write("0,150,2.0\n0,19")
    again = resumed(controller.record.folder)
    again.next_job()
    again.receive(0, report(200, 1.0, episodes=[[(150, 2.0), (190, 3.0)]]))
    assert files.read_returns(folder, [0]) == [[1.0, 2.0, 3.0]]


@pytest.mark.parametrize("name", ["format_1", "format_2"])
def test_an_older_folder_grows(tmp_path, name):
    folder = shutil.copytree(DATA / name, tmp_path / "old")
    before, journal = read_record(folder), (folder / "journal.jsonl").read_text()
    count, steps = len(before.trials), before.study["steps"]
    record = play(resumed(folder, f"trials={count + 2}"), score, stops=(steps,))
    assert (record.state, len(record.trials)) == ("finished", count + 2)
    assert record.trials[:count] == before.trials
    assert (folder / "journal.jsonl").read_text().startswith(journal)


@pytest.mark.parametrize(
    ("change", "said"),
    [
        ("steps=5", "cannot be changed"),
        ("params.gamma=0.5", "cannot be changed"),
        ("trials=3", "at least 12"),
        ("trials=many", "integer"),
        ("checkpoint_every=often", "not a duration"),
        ("resources.cpu=-1", "resources.cpu"),
        ("storage=gs://bucket", "s3://bucket/prefix"),
        ("storage=s3://key:secret@bucket", "AWS_ACCESS_KEY_ID"),
        ("storage=s3://bucket?regoin=x", "Did you mean 'region'"),
    ],
)
def test_resume_refuses_what_it_cannot_change_and_touches_nothing(new_study, cli, change, said):
    folder = play(new_study("search=random"), score).folder
    journal = (folder / "journal.jsonl").read_bytes()
    outcome = cli("resume", folder, "--set", change)
    assert (outcome.status, said in outcome.err) == (2, True), outcome.err
    assert (folder / "journal.jsonl").read_bytes() == journal


def test_resuming_a_finished_study_only_tells_of_it(new_study, cli, tmp_path):
    folder = play(new_study("search=random"), score).folder
    journal = (folder / "journal.jsonl").read_bytes()
    assert cli("resume", folder, "--json").json == cli("status", folder, "--json").json
    again = ("run", "study.yaml", "--out", folder, "--resume", "--set", "search=random")
    assert cli(*again, "--json").json["state"] == "finished"
    for change, said in [
        ("steps=900", "other steps"),
        ("trials=3", "at least 12"),
        ("confirm=true", "tuner confirm"),
    ]:
        outcome = cli(*again, "--set", change)
        assert (outcome.status, said in outcome.err) == (2, True), outcome.err
    assert (folder / "journal.jsonl").read_bytes() == journal
    assert cli("resume", tmp_path / "nothing").status == 2


def test_two_drivers_cannot_take_one_folder(new_study, cli):
    controller = new_study()
    for command in ("resume", "clean"):
        outcome = cli(command, controller.record.folder)
        assert (outcome.status, "still running" in outcome.err) == (2, True)
    with pytest.raises(InputError):
        Journal(controller.record.folder)


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_process_that_the_driver_forked_does_not_keep_its_lock(tmp_path):
    journal = Journal(tmp_path)
    if (child := os.fork()) == 0:
        time.sleep(60)
        os._exit(0)
    try:
        journal.close()
        time.sleep(0.5)
        Journal(tmp_path, new=False).close()
    finally:
        os.kill(child, signal.SIGKILL)
        assert os.waitpid(child, 0)[1] == signal.SIGKILL


def test_zeros_from_a_power_cut_lose_only_reports_and_older_damage_is_reported(new_study, tmp_path):
    whole = play(new_study("search=random", "trials=3"), score)
    lines = (whole.folder / "journal.jsonl").read_bytes().splitlines(keepends=True)
    first = next(index for index, line in enumerate(lines) if b'"report"' in line)
    torn = b"\0" * 15 + b'"steps": 7}\n' + lines[first + 1] + lines[first + 2]
    folder = cut_off(whole.folder, first, tmp_path / "cut")
    with (folder / "journal.jsonl").open("ab") as file:
        file.write(torn)
    assert gist(play(resumed(folder), score)) == gist(read_record(folder)) == gist(whole)

    damaged = b"".join([*lines[:first], torn, *lines[first + 3 :]])
    (folder / "journal.jsonl").write_bytes(damaged)
    Journal(folder, new=False).close()
    assert f":{first + 1}: is damaged" in read_record(folder).warnings[0]
    assert (folder / "journal.jsonl").read_bytes() == damaged


def test_a_newer_folder_is_refused_untouched(new_study, cli):
    controller = new_study()
    controller.stop("interrupted", "stopped")
    path = controller.record.folder / "journal.jsonl"
    path.write_text(path.read_text() + json.dumps({"event": "new", "format": FORMAT + 1}) + "\n{")
    before, outcome = path.read_text(), cli("resume", path.parent)
    assert (outcome.status, "Upgrade" in outcome.err, path.read_text()) == (2, True, before)


def test_a_write_that_the_disk_cuts_short_leaves_the_journal_whole(tmp_path):
    journal, limits = Journal(tmp_path), resource.getrlimit(resource.RLIMIT_FSIZE)
    journal.append(Started(1))
    resource.setrlimit(resource.RLIMIT_FSIZE, (100, limits[1]))
    try:
        with pytest.raises(OSError, match=r"journal\.jsonl"):
            journal.append(Lost(2, "x" * 100))
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    journal.append(Started(3))
    lines = (tmp_path / "journal.jsonl").read_text().splitlines()
    assert [json.loads(line)["trial"] for line in lines] == [1, 3]


@pytest.fixture
def with_files(new_study):
    """A study whose trials 0 to 3 each have a checkpoint's file."""
    controller, paths = new_study(), []
    for _ in range(4):
        place = controller.next_job().checkpoints
        paths.append(Path(place.address, place.folder, "state-1"))
        paths[-1].parent.mkdir(parents=True)
        paths[-1].write_bytes(b"x" * 1000)
    controller.receive(3, saved(1))
    controller.receive(0, report(200, 2.0))
    controller.receive(0, report(1000, 2.0, last=True))
    controller.receive(1, report(200, 1.0))
    controller.receive(2, report(1000, 1.0, last=True))
    return controller, paths


def test_finished_and_pruned_trials_drop_their_checkpoints(with_files):
    controller, paths = with_files
    assert [path.exists() for path in paths] == [False, False, False, True]
    controller.receive(3, report(1000, 1.0, last=True))
    controller.finish()
    assert not list(controller.record.folder.glob("checkpoints*"))


def test_checkpoints_move_to_a_new_storage(with_files, tmp_path):
    controller, paths = with_files
    controller.stop("interrupted", "stopped")
    place = resumed(controller.record.folder, f"storage={tmp_path / 'new'}").next_job().checkpoints
    assert Path(place.address, "trial-3/state-1").read_bytes() == b"x" * 1000
    assert not paths[3].exists()


def test_clean_keeps_what_resume_and_the_winner_need(with_files, cli):
    def present():
        return {str(p.relative_to(folder)) for p in folder.rglob("*") if p.is_file()}

    (controller, paths), folder = with_files, with_files[0].record.folder
    controller.stop("interrupted", "stopped")
    before = present()
    planned = cli("clean", folder, "--dry-run", "--checkpoints", "--json").json
    assert (planned["removed"]["checkpoints"]["bytes"], present()) == (1000, before)
    cli("clean", folder)
    assert {Path(name).name[:6] for name in before - present()} == {"events"}
    cli("clean", folder, "--checkpoints")
    assert not paths[3].exists()
    record = play(resumed(folder), lambda *_: 0.0)
    assert "weights of trials that lost" in cli("clean", folder).out
    assert [name for name in present() if "weights" in name] == ["trials/0000/weights.safetensors"]
    assert gist(read_record(folder)) == gist(record)
