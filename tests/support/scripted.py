"""Whole studies on scripted scores and a scripted clock, with neither Ray nor training."""

import time

from tuner.engine import resuming
from tuner.engine.controller import StudyController
from tuner.engine.triage import CONTROL
from tuner.results.reader import read_record
from tuner.results.recorder import Recorder
from tuner.study.load import load_study
from tuner.study.plan import plan_search
from tuner.study.reload import read_changes, reload_study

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


def controller_for(path, overrides=(), max_concurrent=1):
    """It has `notices`, and the `warnings` of its plan."""
    study, notices = load_study(str(path), overrides), []
    folder = path.parent / f"out-{len(list(path.parent.iterdir()))}"
    folder.mkdir()
    plan = plan_search(study)
    recorder = Recorder.create(folder, study.resolved(), [], study.earlier.found)
    controller = StudyController.of_study(
        study, plan, recorder, notices.append, time.time(), max_concurrent
    )
    controller.study, controller.notices, controller.warnings = study, notices, plan.warnings
    return controller


def resumed(folder, *overrides):
    """The controller of a `tuner resume`, or None if nothing is left to do."""
    recorder, notices = Recorder.take(folder), []
    changes = resuming.with_implied_changes(
        recorder.record, read_changes(recorder.record, overrides)
    )
    if not resuming.has_work(recorder.record, changes):
        return recorder.close()
    study, plan = reload_study(recorder.record, changes)
    resuming.reopen(recorder, changes)
    controller = StudyController.of_study(study, plan, recorder, notices.append, time.time())
    controller.study, controller.plan, controller.notices = study, plan, notices
    return controller


def report(steps, score, last=False):
    metrics = {"score": score, "last_10_average_returns": score}
    metrics["eval_return"] = 2 * score if last and score is not None else None
    message = {"steps": steps, "seconds": 1.0, "metrics": metrics, "compiled": False}
    end = {"end": {"state": "completed", "reason": "done"}, "weights": b"w"} if last else {}
    return {"report": message, "episodes": [[]]} | end


def fail(controller, key, **end):
    """Twice, and each time with a control run that works, which makes the failure its own."""
    for again in (True, False):
        controller.receive(key, {"end": {"state": "failed", "reason": ""} | end})
        assert controller.next_trial()["trial"] == CONTROL
        controller.receive(CONTROL, report(1000, 0.0))
        assert not again or controller.next_trial()["trial"] == key


def saved(steps):
    return {"checkpoint": {"name": f"state-{steps}", "steps": steps, "seconds": 0.1}}


def gist(record):
    runs = [
        (t.config, t.origin, t.state, t.reason, t.curve)
        for t in record.trials + record.confirmation_runs
    ]
    return record.state, runs, record.confirmed, record.best().id


def play(controller, score, wait=lambda config, steps: None, stops=(200, 600, 1000)):
    """One worker. `score(config, steps)` may also give the state that a trial ends in."""
    while controller.wants_more and (orders := controller.next_trial()):
        key, config, before = orders["trial"], orders["training"], 0
        controller.started(key)
        if key == CONTROL:
            controller.receive(key, report(stops[-1], 0.0))
            continue
        for steps in stops:
            wait(config, steps - before)
            before = steps
            if steps <= orders["reported_steps"] and steps < stops[-1]:
                continue
            value = score(config, steps)
            if isinstance(value, str):
                message = {"end": {"state": value, "reason": "scripted"}}
            else:
                message = report(steps, value, steps == stops[-1])
                message["episodes"] *= config["seeds"]
                if steps <= orders["reported_steps"]:
                    del message["report"]
            if not controller.receive(key, message):
                break
    controller.finish()
    return read_record(controller.record.folder)


def search(controller, score):
    return play(controller, lambda config, _: score(config["params"]))
