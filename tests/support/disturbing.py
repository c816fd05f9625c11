"""Whole trainings, with and without being saved and loaded on the way. Use with `ticking`."""

import time

from trainables.common.store import Store
from trainables.training.checkpoint import Checkpoints
from trainables.training.suite import build_training


def outcome(reports, training):
    told = [(r.steps, r.episodes, r.metrics | {"steps_per_second": 0}) for r in reports]
    return told, training.weights()


def undisturbed(settings):
    training, reports = build_training(settings), []
    while not training.done:
        reports.append(training.advance())
    return outcome(reports, training)


def disturbed(settings, folder, ticks=77):
    """Saved, thrown away and loaded every so many ticks. Also gives the episodes restarted."""
    training, saver, reports, restarted = (
        build_training(settings),
        Checkpoints(Store(str(folder)), "t"),
        [],
        0,
    )
    pause = time.monotonic() + ticks / 1000
    while not training.done:
        if report := training.work(pause):
            reports.append(report)
            continue
        name = saver.save(training)
        saver.remove_stale()
        training.close()
        training, saver = build_training(settings), Checkpoints(Store(str(folder)), "t")
        restarted += saver.load(name, training)
        pause = time.monotonic() + ticks / 1000
    assert list(folder.glob("t/state-*"))
    return outcome(reports, training), restarted
