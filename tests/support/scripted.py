"""Whole studies on scripted scores and a scripted clock, with neither Ray nor training."""

import time

import numpy as np

from trainables.common.messages import Checkpointed, Ended, Report, Weights
from tuner.engine import resuming
from tuner.engine.controller import StudyController
from tuner.engine.failures import HEALTH_CHECK
from tuner.engine.stages import Stages
from tuner.engine.steering.editor import Editor
from tuner.executors.base import Action
from tuner.results import growth
from tuner.results.reader import read_record
from tuner.results.recorder import Recorder
from tuner.study.load import load_study
from tuner.study.plan import plan_search
from tuner.study.reload import read_changes, reload_study

MEMORY = 2e9
STUDY = """
algorithm: dqn
env: CartPole-v1
steps: 1000
trials: 12
confirm: false
scheduler: {name: asha, grace_steps: 200}
params:
  gamma: {uniform: [0, 1]}
  learning_starts: 0
"""


class Controller(StudyController):
    @classmethod
    def of(cls, study, plan, recorder, max_concurrent=1):
        notices = []
        stages = Stages.of_study(study, plan, recorder, notices.append, time.time(), max_concurrent)
        editor = Editor(recorder.record, None, lambda: MEMORY, (study, plan))
        new = cls(recorder, stages, notices.append, editor=editor)
        new.study, new.plan, new.notices, new.warnings = study, plan, notices, plan.warnings
        return new

    def receive(self, run, messages):
        """Returns whether the run continues."""
        return self.on_messages(run, messages) is Action.CONTINUE


def controller_for(path, overrides=(), max_concurrent=1):
    study = load_study(str(path), overrides)
    folder = path.parent / f"out-{len(list(path.parent.iterdir()))}"
    folder.mkdir()
    plan = plan_search(study)
    recorder = Recorder.create(folder, study.resolved(), [], earlier=study.earlier.found)
    return Controller.of(study, plan, recorder, max_concurrent)


def resumed(folder, *overrides):
    """The controller of a `tuner resume`, or None if nothing is left to do."""
    recorder = Recorder.take(folder)
    changes = resuming.with_implied_changes(
        recorder.record, read_changes(recorder.record, overrides)
    )
    if not growth.has_work(recorder.record, changes):
        return recorder.close()
    study, plan = reload_study(recorder.record, changes)
    resuming.reopen(recorder, changes)
    return Controller.of(study, plan, recorder)


def report(steps, score, last=False, episodes=([],), **fields):
    metrics = {"score": score, "last_10_average_returns": score}
    metrics["eval_return"] = 2 * score if last and score is not None else None
    message = Report(steps, 1.0, metrics, [metrics] * len(episodes), list(episodes), **fields)
    return [message, Weights(b"w"), Ended("completed", "done")] if last else [message]


def ended(state, reason="", traceback=None):
    return [Ended(state, reason, traceback)]


def fail(controller, run, **end):
    """Twice, each time followed by a health check that passes, so that the fault is its own."""
    for again in (True, False):
        controller.receive(run, ended("failed", **end))
        assert controller.next_job().run == HEALTH_CHECK
        controller.receive(HEALTH_CHECK, report(1000, 0.0))
        assert not again or controller.next_job().run == run


def saved(steps):
    return [Checkpointed(f"state-{steps}", steps, 0.1)]


def gist(record):
    runs = [
        (t.config, t.origin, t.state, t.reason, t.curve)
        for t in record.trials + record.confirmation_runs
    ]
    return record.state, runs, record.confirmed, record.best().id


def play(controller, score, wait=lambda config, steps: None, stops=(200, 600, 1000)):
    """One worker. `score(config, steps)` may also give the state that a trial ends in."""
    while controller.wants_more and (job := controller.next_job()):
        config, before = job.config, 0
        controller.on_started(job.run)
        if job.run == HEALTH_CHECK:
            controller.receive(job.run, report(stops[-1], 0.0))
            continue
        for steps in stops:
            wait(config, steps - before)
            before = steps
            if steps <= job.reported_steps and steps < stops[-1]:
                continue
            value = score(config, steps)
            if isinstance(value, str):
                messages = ended(value, "scripted")
            else:
                messages = report(steps, value, steps == stops[-1], [[]] * config["seeds"])
                messages = messages[steps <= job.reported_steps :]
            if not controller.receive(job.run, messages):
                break
    controller.finish()
    return read_record(controller.record.folder)


def search(controller, score):
    return play(controller, lambda config, _: score(config["params"]))


def noisy_score(config, steps):
    noise = np.random.default_rng([config["seed"], steps]).normal()
    return -abs(config["params"]["gamma"] - 0.4) + 0.1 * noise


def cut_off(folder, lines, to):
    """The folder as a driver that died while writing the next line would have left it."""
    written = (folder / "journal.jsonl").read_bytes().splitlines(keepends=True)
    to.mkdir()
    (to / "journal.jsonl").write_bytes(b"".join(written[:lines]) + written[lines][:20])
    for name in ("trials", "confirmation"):
        for each in folder.glob(f"{name}/*"):
            (to / name / each.name).mkdir(parents=True)
    return to
