"""Studies of the present format with chosen scores, written without a controller."""

import math
from pathlib import Path
from types import SimpleNamespace

from tuner.engine.confirm.evidence import evidence
from tuner.results import events, journal
from tuner.results.journal_lines import encode
from tuner.results.record import StudyRecord


def write_confirmed(folder, scores, baseline=None, search=(1.0, 2.0), drawn=None, **study):
    """A study whose last trial won with `scores` on fresh seeds. Curves rise from 0 to them."""
    study = {"name": folder.name, "algorithm": "dqn", "env": {"id": "CartPole-v1"}} | study
    study = {"steps": 1000, "seed": 0, "seeds": 1, "objective": "last_10_average_returns"} | study
    methods = {"search": {"name": "tpe"}, "scheduler": {"name": "none"}, "trials": len(search)}
    recorder = Written(study | methods | {"params": {"gamma": {"uniform": [0, 1]}}})
    write, record = recorder.write, recorder.record

    def train(run, score):
        for steps in range(100, 1001, 100):
            own = {name: x * math.sqrt(steps / 1000) for name, x in _metrics(score).items()}
            write(events.Reported(run.key, steps, 1.0, own, compiled=False))
        write(events.Ended(run.key, "completed", "done"))

    for number, score in enumerate(search):
        params, origin = {"gamma": number / len(search)}, "random" if number else "baseline"
        params |= drawn or {}
        write(events.TrialAdded(number, study | {"params": params}, params, origin, None))
        train(record.trials[number], score)
    winner, seeds = len(search) - 1, list(range(100, 100 + len(scores)))
    if scores:
        write(events.ConfirmationPlanned([winner], 0 if baseline else None, [], seeds))
        for of, own in ((winner, scores), (0, baseline or ())):
            for seed, score in zip(seeds, own, strict=False):
                write(events.ConfirmationRunAdded(of, seed, "publishing"))
                train(record.confirmation_runs[-1], score)
        standing = SimpleNamespace(left=[winner], beaten=[])
        write(events.Confirmed(evidence(record, record.confirmation, standing)))
    write(events.Stopped("finished", None))
    return recorder.save(folder)


def _metrics(score):
    """A list has a score for each of several tasks."""
    if not isinstance(score, list):
        return {"score": score}
    return {"score": sum(score) / len(score)} | {f"task_{i}_score": x for i, x in enumerate(score)}


class Written:
    """Applies events to a record, a second apart, and saves them as a journal at once."""

    def __init__(self, study):
        self.events = [events.Created(events.FORMAT, "0", study, {"python": "3"}, time=1e9)]
        self.record = StudyRecord(Path(), self.events[0])

    def write(self, event):
        event.time = 1e9 + len(self.events)
        self.events.append(event)
        self.record.apply(event)

    def save(self, folder):
        folder.mkdir(parents=True)
        lines = (encode(event, seq) for seq, event in enumerate(self.events, 1))
        (folder / journal.FILE_NAME).write_bytes(b"".join(lines))
        return folder
