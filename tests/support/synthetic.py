"""Confirmations of made-up searches whose truth is known, through the real record and race."""

from pathlib import Path

import numpy as np

from trainables.common.objective import Objective
from tuner.core.clock import Clock
from tuner.engine.confirm.confirmation import Confirmation
from tuner.results import events
from tuner.results.record import StudyRecord
from tuner.study.schema.confirm import ConfirmConfig


class InMemory:
    """A `Recorder` of the real record, with no files."""

    def __init__(self):
        study = {"name": "synthetic", "seed": 0, "steps": 1000, "objective": "score"}
        self.record = StudyRecord(Path(), events.Created(events.FORMAT, "0", study, {}))
        self.write = self.record.apply

    def complete(self, trial, score, untrained=None):
        for steps, value in [(50, untrained)] * (untrained is not None) + [(1000, float(score))]:
            self.write(events.Reported(trial.key, steps, 1, {"score": value}, compiled=False))
        self.write(events.Ended(trial.key, "completed", ""))


def searched(observe, trials, untrained=None, maximize=True):
    """`observe(trial)` is a seed's score, and trial 0 is the baseline."""
    recorder = InMemory()
    recorder.record.objective = Objective("score", maximize)
    for number in range(trials):
        config = {"seed": number, "seeds": 1, "steps": 1000}
        origin = "random" if number else "baseline"
        recorder.write(events.TrialAdded(number, config, {}, origin, None))
        recorder.complete(recorder.record.trials[number], observe(number), untrained)
    return recorder


def confirmed(observe, trials=20, full_trials=20, untrained=None):
    return confirm(searched(observe, trials, untrained), observe, full_trials, untrained)


def confirm(recorder, observe, full_trials=20, untrained=None):
    """At the default sizes. A run fails where `observe` gives None."""
    confirmation = Confirmation(ConfirmConfig(), recorder, Clock(0), 1, lambda _: None)
    confirmation.begin(full_trials)
    while run := confirmation.next():
        if (score := observe(run.of)) is None:
            recorder.write(events.Ended(run.key, "failed", ""))
        else:
            recorder.complete(run, score, untrained)
    confirmation.conclude()
    return recorder.record


def _collapsing(share):
    def draw(random, mean):
        ceiling = (mean - share * 10) / (1 - share)
        return 10 + random.normal() if random.random() < share else ceiling

    return draw


# Each draws a score with the given mean.
NOISES = {
    "normal": lambda random, mean: mean + 20 * random.normal(),
    "skewed": lambda random, mean: mean + 20 * (1 - random.exponential()),
    "one in five": _collapsing(0.2),
    "one in ten": _collapsing(0.1),
}


def studies(noise, truth, count=200, **sizes):
    """Each study's true means, from `truth(random)`, and its record."""
    for seed in range(count):
        random = np.random.default_rng(seed)
        means = truth(random)

        def observe(trial, random=random, means=means):
            return NOISES[noise](random, means[trial])

        yield means, confirmed(observe, len(means), **sizes)
