"""Whole searches on scripted scores."""

import gc
import io
import struct
import threading
import time
import tracemalloc

import numpy as np
import pytest
from rich.console import Console
from tensorboardX.proto.event_pb2 import Event
from tensorboardX.record_writer import RecordWriter

from scripted import ended, fail, play, report, resumed, search
from tuner.report.text.progress import Progress
from tuner.report.text.summary import trial_table, verdict
from tuner.results.reader import read_record
from tuner.results.trial_record import TrialRecord


@pytest.mark.parametrize(
    ("modeller", "scheduler"), [("tpe", "asha"), ("tpe", "none"), ("optuna", "asha")]
)
def test_tpe_closes_in_on_the_optimum_and_random_search_does_not(new_study, scheduler, modeller):
    def distance(params):
        return abs(params["gamma"] - 0.2) + 0.5 * (params["n_steps"] != 3)

    def late_distance(searcher):
        sets = ["trials=30", f"search={searcher}", f"scheduler={scheduler}"]
        sets.append("params.n_steps={choice: [1, 3, {int: [5, 9]}]}")
        studies = [search(new_study(*sets, f"seed={s}"), lambda p: -distance(p)) for s in range(4)]
        trials = [trial for study in studies for trial in study.trials[12:]]
        assert {t.origin for t in trials} == {"random" if searcher == "random" else "modelled"}
        return np.median([distance(trial.config["params"]) for trial in trials])

    assert late_distance(modeller) < 0.6 * late_distance("random")


def test_the_baseline_runs_first_on_defaults_and_is_never_pruned(new_study):
    controller = new_study(
        "params.gamma={uniform: [0, 0.5]}", "params.tau={uniform: [0.1, 0.2]}", "baseline.tau=0.7"
    )
    baseline, other = controller.next_job(), controller.next_job()
    params = baseline.config["params"]
    assert (params["gamma"], params["tau"], params["learning_starts"]) == (0.99, 0.7, 0)
    assert controller.receive(other.run, report(200, 5.0))
    assert controller.receive(baseline.run, report(200, 1.0))
    assert not controller.receive(controller.next_job().run, report(200, 2.0))


def test_fixed_values_stay_in_the_baseline_and_it_can_be_left_out(new_study):
    fixed = new_study("baseline.learning_starts=9").next_job()
    assert fixed.config["params"]["learning_starts"] == 0
    assert search(new_study("baseline=false"), lambda _: 0.0).trials[0].origin != "baseline"


def test_a_trial_is_not_judged_before_its_own_learning_starts(new_study):
    controller = new_study("params.learning_starts={choice: [0, 300]}", "search=random")
    trials = search(controller, lambda params: -params["learning_starts"]).trials
    late = [t for t in trials if t.config["params"]["learning_starts"] == 300]
    assert {(trial.state, trial.steps) for trial in late} == {("pruned", 600)}


def test_a_study_repeats_from_its_seed_and_trials_have_their_own(new_study):
    first, again, other = (
        [
            (t.searched, t.seeds)
            for t in search(new_study(f"seed={seed}"), lambda p: p["gamma"]).trials
        ]
        for seed in (5, 5, 6)
    )
    assert first == again != other
    assert len({seeds[0] for _, seeds in first}) == 12
    assert first[0][1] == [5]


def test_no_configuration_repeats(new_study):
    record = search(new_study("params.gamma={choice: [0.5, 0.9, 0.99]}"), lambda _: 1.0)
    assert sorted(trial.searched["gamma"] for trial in record.trials) == [0.5, 0.9, 0.99]
    assert record.state == "finished"


def test_illegal_draws_of_a_normal_are_drawn_again(new_study):
    record = search(new_study("params.gamma={normal: [0.99, 0.1]}"), lambda _: 1.0)
    assert len(record.trials) == 12
    assert max(trial.searched["gamma"] for trial in record.trials) <= 1


def test_only_the_best_trials_keep_their_weights(new_study):
    record = search(new_study("scheduler=none"), lambda params: params["gamma"])
    best = sorted(record.trials, key=lambda trial: trial.searched["gamma"])[-5:] + record.trials[:1]
    kept = {int(path.parent.name) for path in record.folder.glob("trials/*/weights.safetensors")}
    assert kept == {trial.id for trial in best}


def test_who_can_win(new_study):
    controller = new_study("scheduler=none")
    record = controller.record
    for _ in range(5):
        controller.next_job()
    controller.receive(0, report(1000, None, last=True))
    assert record.best() is None
    controller.receive(1, report(200, 9.0))
    fail(controller, 1)
    for trial, state, score in ((2, "diverged", 9.0), (3, "pruned", 5.0)):
        controller.receive(trial, report(200, score) + ended(state))
    assert record.best().id == 3
    assert "provisional" in "".join(verdict(record))
    controller.receive(4, report(1000, -3.0, last=True))
    assert record.best().id == 4
    assert "provisional" not in "".join(verdict(record))


def test_a_study_without_a_score_has_failed(new_study):
    record = search(new_study(), lambda _: None)
    assert record.state == "failed"
    assert not (record.folder / "best.yaml").exists()


def test_reaching_the_time_limit_is_finishing(new_study, monkeypatch):
    controller = new_study("time_limit=1h30m")
    config = controller.next_job()
    controller.receive(0, report(200, 1.0))
    assert config.deadline == pytest.approx(time.time() + 5400, abs=60)
    monkeypatch.setattr(time, "time", lambda: config.deadline + 10)
    assert controller.must_leave
    record = search(controller, pytest.fail)
    assert (record.state, [trial.state for trial in record.trials]) == ("finished", ["pruned"])
    assert "Provisional" in (record.folder / "best.yaml").read_text()


@pytest.mark.parametrize("terminal", [True, False])
def test_progress_is_a_table_on_a_terminal_and_lines_elsewhere(new_study, monkeypatch, terminal):
    controller, screen, clock = new_study("scheduler=none", "trials=4"), io.StringIO(), [1000.0]
    monkeypatch.setattr(time, "monotonic", lambda: clock[0])
    console = Console(file=screen, force_terminal=terminal, width=100, _environ={"TERM": "xterm"})
    with Progress(
        console, controller.record, controller.stages.steps_left, controller.stages.clock
    ) as refresh:
        controller.receive(controller.next_job().run, report(1000, 12.5, last=True))
        clock[0] += 60
        refresh()
    text = screen.getvalue()
    assert "25%, 1m00s so far, about 3m00s left" in text
    assert "12.5" in text
    assert ("\x1b[" in text) == terminal
    assert ("trial 0 completed" in text) != terminal


def test_the_table_drops_the_searched_keys_that_do_not_fit(new_study):
    record = search(new_study("trials=2", "params.tau={uniform: [0.1, 0.2]}"), lambda _: 1.0)

    def headings(width):
        console = Console(file=io.StringIO(), width=width)
        console.print(trial_table(record, record.trials, width))
        return console.file.getvalue().splitlines()[0].split()

    assert headings(100)[5:] == ["time", "gamma", "tau"]
    assert headings(52)[5:] == ["time", "gamma"]


def test_the_journal_keeps_the_time_spent_compiling_and_any_text(new_study):
    controller, message = new_study(), report(200, 1.0, compile_seconds=0.75)
    controller.receive(controller.next_job().run, message)
    fail(controller, 0, traceback="no file named \udcff")
    (trial,) = read_record(controller.record.folder).trials
    assert (trial.compile_seconds, trial.traceback) == (0.75, "no file named \udcff")


def test_a_tie_with_what_the_best_trial_scored_at_a_rung_is_not_pruned(new_study):
    """As with a sparse reward, where some learn early and the best only late."""

    def score(config, steps):
        place = order.setdefault(config["seed"], len(order))
        return {0: 9.0 * (steps == 1000), 1: 1.0}.get(place, 0.0)

    order = {}
    record = play(new_study("search=random", "baseline=false", "trials=6"), score)
    assert {trial.state for trial in record.trials} == {"completed"}
    assert {t.state for t in play(resumed(record.folder, "trials=8"), score).trials} == {
        "completed"
    }


def test_a_known_setting_is_not_pruned_before_its_score_has_moved(new_study):
    controller = new_study("params.learning_rate={loguniform: [1e-6, 1e-1]}")
    baseline, flat, falling = (controller.next_job().run for _ in range(3))
    assert [trial.origin for trial in controller.record.trials[1:]] == ["known", "known"]
    for run, scores in ((baseline, (0.0, 5.0)), (flat, (0.0, 0.0)), (falling, (1.0, 0.0))):
        controller.receive(run, report(100, scores[0]))
        assert controller.receive(run, report(200, scores[1])) == (run != falling)


def test_ending_a_trial_looks_at_the_best_trials_only(new_study, monkeypatch):
    controller, looked_at = new_study("scheduler=none", "search=random", "trials=20"), set()
    for number in range(19):
        controller.receive(controller.next_job().run, report(1000, number % 7, last=True))
    controller.next_job()
    score = property(lambda trial: looked_at.add(trial.id) or trial.metrics["score"])
    monkeypatch.setattr(TrialRecord, "score", score)
    controller.receive(19, report(1000, 6, last=True))
    assert looked_at == {0, 4, 5, 6, 12, 13, 19}
    assert (controller.record.folder / "best.yaml").read_text().startswith("# Trial 6 ")


def test_the_driver_keeps_a_few_kilobytes_for_each_trial(new_study):
    """By the median, as Python's own tables and caches grow in rare, large steps."""
    controller, held = new_study("scheduler=none", "search=random", "trials=30"), []
    tracemalloc.start()
    try:
        for _ in range(21):
            message = report(1000, 1.0, last=True, episodes=[[(1, 2.0)] * 2000])
            controller.receive(controller.next_job().run, message)
            gc.collect()
            held.append(tracemalloc.get_traced_memory()[0])
    finally:
        tracemalloc.stop()
    assert np.median(np.diff(held[5:])) < 12_000  # keeping the episodes would add 16,000


def test_tensorboard_files_are_whole_after_each_report_and_take_no_thread(new_study, tmp_path):
    controller, threads = new_study("scheduler=none"), set(threading.enumerate())
    controller.next_job()
    for steps, score in ((100, None), (200, 1.5), (300, -2.0)):
        controller.receive(0, report(steps, score))
    assert set(threading.enumerate()) <= threads
    (board,) = controller.record.folder.glob("trials/0000/events.out.tfevents.*")
    rest, events, twin = board.read_bytes(), [], RecordWriter(str(tmp_path / "twin"))
    while rest:
        end = 12 + struct.unpack_from("<Q", rest)[0]
        events.append(Event.FromString(rest[12:end]))
        twin.write(rest[12:end])
        rest = rest[end + 4 :]
    twin.close()
    assert board.read_bytes() == (tmp_path / "twin").read_bytes()
    assert events[0].file_version == "brain.Event:2"
    scalars = [(e.step, v.tag, v.simple_value) for e in events for v in e.summary.value]
    scalars = [scalar for scalar in scalars if scalar[1] == "score"]
    assert scalars == [(200, "score", 1.5), (300, "score", -2.0)]
