import time

import pytest

import scripted
from tuner.launchers.attempts import SECONDS_USED, Attempt
from tuner.results import events


@pytest.fixture
def stopped(new_study):
    controller = new_study()
    controller.stop("interrupted", "stopped by SIGTERM")
    return controller.record.folder


def work(folder, clock, seconds, saving=False):
    controller = scripted.resumed(folder)
    job = controller.next_job()
    clock[0] += seconds
    if saving:
        controller._recorder.write(events.Checkpointed(job.run, "state", 1, 0.0))
    controller.stop("interrupted", "stopped by SIGTERM")


def test_only_a_job_that_has_opened_its_study_resumes_without_the_file(stopped, clock):
    def command(job):
        return Attempt.begin(stopped, job).command("head:1", ["--trust", "--", "study.yaml"])[3:]

    from_file = ["run", "--address=head:1", "--resume", f"--out={stopped}", "--trust", "--"]
    assert command("a") == command("a") == [*from_file, "study.yaml"]
    work(stopped, clock, 1)
    assert command("a") == ["resume", "--address=head:1", "--trust", "--", str(stopped)]
    assert command("b")[0] == "run"


def test_time_counts_over_a_jobs_attempts_but_not_in_the_queue(stopped, clock):
    work(stopped, clock, 1000)
    Attempt.begin(stopped, "a")
    for seconds in (60, 30):
        clock[0] += 5000
        work(stopped, clock, seconds)
    assert Attempt.begin(stopped, "a").environment()[SECONDS_USED] == "90.0"
    assert Attempt.begin(stopped, "b").seconds_used == 0


def test_a_study_that_has_used_its_time_limit_ends_in_the_next_attempt(cli, write, monkeypatch):
    monkeypatch.setenv(SECONDS_USED, "3600")
    ended = cli("run", write(scripted.STUDY), "--local", "--set=time_limit=1h")
    assert (ended.status, "time limit was reached" in ended.err) == (1, True)


def test_progress_is_what_this_attempt_has_saved(stopped, clock):
    work(stopped, clock, 10, saving=True)
    clock[0] += 1
    attempt = Attempt.begin(stopped, "a")
    assert attempt.started == time.time()
    work(stopped, clock, 10)
    assert not attempt.made_progress()
    work(stopped, clock, 10, saving=True)
    assert attempt.made_progress()
