"""What is decided once for a whole study: rungs, memory, and whether to compile."""

from dataclasses import dataclass, field
from operator import attrgetter
from statistics import fmean

from trainables.algorithms.params import OffPolicyParams
from trainables.probe import Probed
from trainables.settings import SettingError
from tuner.cluster.machine import usable_memory
from tuner.errors import InputError
from tuner.schedule.base import Scheduler, Timeline
from tuner.search.base import ModelConfig
from tuner.study import algorithm_choice, space
from tuner.study.baseline import nest, unsearched
from tuner.study.study import Study, changes_the_task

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
    drawn: list[Probed]
    """A fair sample of the space."""
    caveats: list[str] = field(default_factory=list)
    """What an interval of this study leaves out. Each is a whole sentence."""
    repeatable: bool = True
    """False where the environment was seen to play differently from one seed."""


def plan_search(study: Study) -> Plan:
    common = study.common
    samples = MOST_SAMPLES if study.settings.time_limit and study.trials > 1 else study.trials
    drawn = study.template.sample(min(samples, MOST_SAMPLES), common.seed) or study.extremes
    seen = study.extremes + drawn
    starts = sorted(probed.config.first_update for probed in seen)
    scheduler = study.settings.scheduler.build(Timeline(common.steps, common.report_every, starts))
    full_trials = 1 + (study.trials - 1) * scheduler.expected_steps(0) / common.steps
    return Plan(
        scheduler,
        _compile(study, drawn, study.trials, full_trials),
        max(probed.memory_bytes for probed in seen),
        _warnings(study, seen) + _search_warnings(study) + scheduler.warnings,
        drawn,
    )


def plan_training(study: Study, probed: Probed) -> tuple[bool, list[str]]:
    """Whether to compile one configuration that is trained alone, and what to warn of."""
    refuse_replay_too_large(study, [probed])
    refuse_if_too_large(probed.memory_bytes, usable_memory(), "this machine has")
    return _compile(study, [probed], 1, 1), _warnings(study, [probed])


def refuse_replay_too_large(study: Study, seen: list[Probed], otherwise: str = "") -> None:
    """For this machine."""
    needed, offered = max(probed.replay_bytes for probed in seen), usable_memory()
    if needed > offered:
        message = (
            f"the replay needs up to {needed / 1e9:,.1f} GB of memory, and this machine has "
            f"{offered / 1e9:,.1f} GB. Lower buffer_size or seeds{otherwise}."
        )
        raise study.document.error([SettingError(("params", "buffer_size"), message)])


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
    given = nest(study.settings.baseline or {})
    tree = algorithm_choice.narrowed(study.template.tree, given.pop("algorithm", None))
    warnings = [*unsearched(tree, given), *_idle_warnings([config.params for config in configs])]
    if idle := [config for config in configs if config.total_updates == 0]:
        which, params = "the learner" if idle == configs else "some trials", idle[0].params
        warnings.append(
            f"With learning_starts {params.learning_starts:,} and train_freq "
            f"{params.train_freq}, {which} will make no update in {idle[0].steps:,} steps."
        )
    wrappers = [wrapper for env in study.common.envs for wrapper in env.wrappers]
    if any(wrapper.id.endswith("NormalizeObservation") for wrapper in wrappers):
        warnings.append(
            "Evaluation builds new environments, in which NormalizeObservation starts without the "
            "statistics that the policy was trained on. Expect eval_return to be too low, "
            "or use params.normalize_observations."
        )
    return warnings


def _idle_warnings(seen: list[OffPolicyParams]) -> list[str]:
    """For keys that are given or searched, and change nothing in any of these configurations."""

    def is_given(key: str, params: OffPolicyParams) -> bool:
        return bool(attrgetter(key)(params) != attrgetter(key)(params.model_validate({})))

    idle = [dict(params.idle_keys()) for params in seen]
    return [
        f"params.{key} has no effect: it needs {needs}."
        for key, needs in idle[0].items()
        if all(key in own for own in idle) and any(is_given(key, params) for params in seen)
    ]


def _search_warnings(study: Study) -> list[str]:
    search, tree, trials, warnings = study.settings.search, study.template.tree, study.trials, []
    if not space.is_searched(tree):
        return []
    keys, earlier = len(list(space.dimensions(tree))), len(study.earlier.points)
    needed = max(search.random_trials(trials) + 2, 2 * keys) - earlier
    if isinstance(search, ModelConfig) and trials < needed:
        warnings.append(
            f"{trials} trials are too few for {search.name.upper()} to model anything over "
            f"{keys} searched key{'s' * (keys > 1)}, so this is little more than a random search. "
            f"Raise trials to {needed} or more, or search fewer keys."
        )
    if search.exhaustive and trials < study.grid_size:
        warnings.append(
            f"The grid has {study.grid_size:,} points, and trials stops it after {trials:,}. "
            "Remove trials, or use search: random."
        )
    if search.exhaustive and study.settings.warm_start:
        warnings.append("A grid is tried whole, so warm_start makes no difference. Remove it.")
    common = study.common
    if changes_the_task(tree) and not (common.eval_env and common.scored_by_evaluation):
        mend = "Set objective: eval_return" if common.eval_env else "Give eval_env a fixed one"
        mend = "Search only options that change neither" if common.tasks else mend
        warnings.append(
            "Each trial is scored on its own version of the environment. If the searched options "
            f"change its rewards or difficulty, the easiest will win. {mend}."
        )
    return warnings
