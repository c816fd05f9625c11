"""What is decided once for a whole study: rungs, memory, and whether to compile."""

import math
from dataclasses import dataclass, replace
from statistics import fmean

from trainables.common.settings import SettingError
from trainables.training.probe import Probed
from tuner.core.errors import InputError
from tuner.core.machine import usable_memory
from tuner.schedule.base import Scheduler, SchedulerContext
from tuner.study.checks.preflight import no_update_errors
from tuner.study.checks.warnings import search_warnings, training_warnings
from tuner.study.study import Study

MAX_SAMPLES = 32
TRIALS_ASSUMED = 100  # where only the time limit, and so the machine, decides
SECONDS_TO_BUILD = 3.0  # to compile the kernels with an empty cache
SECONDS_TO_RECORD = 0.05  # to record each trial's update
NOTHING_TO_DRAW = (
    "no draw can be trained: its values are illegal together, it makes no update, or its batch "
    "exceeds its buffer. Give other ranges."
)


@dataclass(frozen=True)
class Plan:
    scheduler: Scheduler
    compile: bool
    memory_bytes: int
    """The most that one trial needs."""
    warnings: list[str]
    drawn: list[Probed]
    """A random sample of the space."""
    trials: int
    """How many to expect, if no time limit ends the search."""
    gpu_bytes: int
    """The most that one trial needs on a GPU."""


def plan_search(study: Study) -> Plan:
    common = study.common
    _refuse_small_budget(study)
    samples = study.trials or MAX_SAMPLES
    samples = MAX_SAMPLES if study.settings.time_limit and samples > 1 else samples
    drawn = study.template.sample(min(samples, MAX_SAMPLES), common.seed) or study.extremes
    seen = study.extremes + drawn
    _refuse_without_updates(study, seen, alone=False)
    starts = sorted(probed.config.first_update for probed in seen)
    context = SchedulerContext(study.objective, common.steps, common.report_every, starts)
    scheduler = study.settings.scheduler.build(context)
    share = scheduler.expected_steps(0) / common.steps
    trials = study.trials or TRIALS_ASSUMED
    if study.settings.step_budget:
        affordable = 1 + round((study.search_steps / study.steps_per_trial - 1) / share)
        trials = min(study.trials or affordable, affordable)
    memory = max(probed.memory_bytes for probed in seen)
    warnings = [*study.findings.warnings, *search_warnings(study), *scheduler.warnings]
    warnings += training_warnings(study, seen)
    compile = _compile(study, drawn, trials, 1 + (trials - 1) * share)
    gpu_bytes = max(probed.gpu_bytes for probed in seen)
    return Plan(scheduler, compile, memory, warnings, drawn, trials, gpu_bytes)


def replan(plan: Plan, study: Study) -> Plan:
    """For an edited space. The rungs stay, as the scores there must remain comparable."""
    if not (drawn := study.template.sample(MAX_SAMPLES, study.common.seed)):
        raise study.document.error([SettingError(("params",), NOTHING_TO_DRAW)])
    memory = max(probed.memory_bytes for probed in study.extremes + drawn)
    gpu_bytes = max(probed.gpu_bytes for probed in study.extremes + drawn)
    return replace(plan, memory_bytes=memory, gpu_bytes=gpu_bytes, drawn=drawn)


def plan_training(study: Study, probed: Probed) -> tuple[bool, list[str]]:
    """Whether to compile one configuration that is trained alone, and what to warn of."""
    refuse_replay_too_large(study, [probed])
    refuse_if_too_large(probed.memory_bytes, usable_memory(), "this machine has")
    _refuse_without_updates(study, [probed], alone=True)
    warnings = [*study.findings.warnings, *training_warnings(study, [probed])]
    return _compile(study, [probed], 1, 1), warnings


def refuse_replay_too_large(study: Study, seen: list[Probed], otherwise: str = "") -> None:
    """Compares with this machine's memory. `otherwise` adds to the advice."""
    largest, offered = max(seen, key=lambda probed: probed.replay_bytes), usable_memory()
    if (needed := largest.replay_bytes) > offered:
        is_ppo = largest.config.algorithm == "ppo"
        what, key = ("rollout", "n_steps") if is_ppo else ("replay", "buffer_size")
        message = (
            f"the {what} needs up to {needed / 1e9:,.1f} GB of memory, and this machine has "
            f"{offered / 1e9:,.1f} GB. Lower {key} or seeds{otherwise}."
        )
        raise study.document.error([SettingError(("params", key), message)])


def refuse_if_too_large(needed: float, offered: float, where: str) -> None:
    if needed > offered:
        raise InputError(
            f"params: a trial needs up to {needed / 1e9:,.1f} GB of memory, and "
            f"{where} {offered / 1e9:,.1f} GB. "
            "Lower buffer_size (in PPO, n_steps), seeds, n_envs or the networks' size."
        )


def _refuse_small_budget(study: Study) -> None:
    if (study.settings.step_budget or math.inf) < study.steps_per_trial:
        message = (
            f"is less than one trial, which takes {study.steps_per_trial:,} steps over its seeds "
            "and tasks. Raise it, or lower steps."
        )
        raise study.document.error([SettingError(("step_budget",), message)])


def _refuse_without_updates(study: Study, seen: list[Probed], alone: bool) -> None:
    problems = list(no_update_errors([probed.config for probed in seen], alone))
    if problems and study.findings.checked:
        raise study.document.error(problems)


def _compile(study: Study, drawn: list[Probed], trials: int, full_trials: float) -> bool:
    """`auto` ignores the kernel cache, so that a study file always trains the same way."""
    if study.settings.compile != "auto":
        return study.settings.compile
    saved = full_trials * fmean(probed.seconds_saved_by_compiling for probed in drawn)
    return saved > SECONDS_TO_BUILD + trials * SECONDS_TO_RECORD
