"""What is decided once for a whole study: rungs, memory, and whether to compile."""

from dataclasses import dataclass
from statistics import fmean

import psutil

from trainables.probe import Probed
from tuner.errors import InputError
from tuner.schedule.base import Scheduler, Timeline
from tuner.study.baseline import nest, unsearched
from tuner.study.study import Study

MOST_SAMPLES = 32
SECONDS_TO_BUILD = 3.0  # the kernels, on a machine that has never had them
SECONDS_TO_RECORD = 0.05  # paid by every trial


@dataclass(frozen=True)
class Plan:
    scheduler: Scheduler
    compile: bool
    memory_bytes: int
    """The most that one trial needs."""
    warnings: list[str]


def plan_search(study: Study) -> Plan:
    common = study.common
    drawn = study.template.sample(min(study.trials, MOST_SAMPLES), common.seed) or study.extremes
    seen = study.extremes + drawn
    starts = sorted(probed.config.first_update for probed in seen)
    scheduler = study.settings.scheduler.build(Timeline(common.steps, common.report_every, starts))
    full_trials = 1 + (study.trials - 1) * scheduler.expected_steps(0) / common.steps
    return Plan(
        scheduler,
        _compile(study, drawn, study.trials, full_trials),
        max(probed.memory_bytes for probed in seen),
        _warnings(study, seen) + scheduler.warnings,
    )


def plan_training(study: Study, probed: Probed) -> tuple[bool, list[str]]:
    """Whether to compile one configuration that is trained alone, and what to warn of."""
    refuse_if_too_large(probed.memory_bytes, psutil.virtual_memory().total, "this machine has")
    return _compile(study, [probed], 1, 1), _warnings(study, [probed])


def refuse_if_too_large(needed: float, offered: float, where: str) -> None:
    if needed > offered:
        raise InputError(
            f"params: a trial needs up to {needed / 1e9:,.1f} GB of memory, and "
            f"{where} {offered / 1e9:,.1f} GB. Lower buffer_size, seeds or the networks' size."
        )


def _compile(study: Study, drawn: list[Probed], trials: int, full_trials: float) -> bool:
    """`auto` ignores the state of the cache, or the same file would train in two different ways."""
    if study.settings.compile != "auto":
        return study.settings.compile
    saved = full_trials * fmean(probed.seconds_saved_by_compiling for probed in drawn)
    return saved > SECONDS_TO_BUILD + trials * SECONDS_TO_RECORD


def _warnings(study: Study, seen: list[Probed]) -> list[str]:
    configs = [probed.config for probed in seen]
    warnings = list(unsearched(study.template.tree, nest(study.settings.baseline or {})))
    if idle := [config for config in configs if config.total_updates == 0]:
        which, params = "the learner" if idle == configs else "some trials", idle[0].params
        warnings.append(
            f"With learning_starts {params.learning_starts:,} and train_freq "
            f"{params.train_freq:,}, {which} will make no update in {idle[0].steps:,} steps."
        )
    if any(wrapper.id.endswith("NormalizeObservation") for wrapper in study.common.env.wrappers):
        warnings.append(
            "Evaluation builds new environments, in which NormalizeObservation starts without the "
            "statistics that the policy was trained on. Expect eval_return to be too low."
        )
    return warnings
