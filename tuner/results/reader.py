"""Reads a study from its folder."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from trainables.common.messages import Metrics
from tuner.core.errors import InputError
from tuner.results import journal, recovery
from tuner.results.events import Created, Reported
from tuner.results.record import DRIVER_GONE, StudyRecord


def read_record(folder: Path, alive: bool | None = None) -> StudyRecord:
    """`alive` says whether a driver is running the study, where the journal's lock cannot."""
    try:
        # Asked first: a driver that ends in between has written its last event by then.
        alive = journal.is_being_written(folder) if alive is None else alive
        events = recovery.recovered_events(folder)
        if not isinstance(created := next(events), Created):
            raise ValueError("its first event is not `created`")
        record = StudyRecord(folder, created)
        for event in events:
            record.apply(event)
    except (FileNotFoundError, NotADirectoryError, StopIteration):
        raise InputError(
            f"{folder}: holds no study. Name the folder that run or train printed, under runs/."
        ) from None
    except (LookupError, TypeError, ValueError) as error:
        raise InputError(f"{folder / journal.FILE_NAME}: is damaged ({error!r}).") from None
    return note_driver(record, alive)


def note_driver(record: StudyRecord, alive: bool) -> StudyRecord:
    """Corrects the state that the journal gives, by whether a driver is running the study."""
    if alive:  # perhaps still starting Ray
        record.state, record.reason = "running", None
    elif record.state == "running":
        record.stop("interrupted", DRIVER_GONE)
    else:
        record.ablations.pause()
    return record


def read_curves(folder: Path) -> Iterator[dict[str, Any]]:
    """The rows of `load_curves`. A mean over seeds, where that is all there is, has no `seed`."""
    record = read_record(folder)
    trials, objective = record.trials, record.objective.metric
    for event in recovery.recovered_events(folder):
        # A running study may have added trials in the meantime.
        if isinstance(event, Reported) and isinstance(event.run, int) and event.run < len(trials):
            for seed, metrics in seed_rows(event, trials[event.run].seeds, objective):
                yield {"trial": event.run, "seed": seed, "steps": event.steps} | metrics


def seed_rows(
    report: Reported, seeds: list[int], objective: str
) -> Iterator[tuple[int | None, Metrics]]:
    """Each seed with its own metrics, and with the mean of any that it lacks."""
    per_seed = report.seed_metrics() or [report.metrics]
    for index, own in enumerate(per_seed):
        seed, metrics = seeds[index] if len(per_seed) == len(seeds) else None, report.metrics | own
        yield seed, metrics | {"score": own.get(objective, metrics["score"])}
