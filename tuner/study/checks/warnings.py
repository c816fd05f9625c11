"""Warnings about settings that train, but probably not as their author intended."""

from collections.abc import Iterator, Sequence
from itertools import combinations, islice
from typing import Any

from trainables.algorithms import ALGORITHMS
from trainables.algorithms.dqn import DQNParams
from trainables.algorithms.params import LearnerParams
from trainables.algorithms.sac import SACParams
from trainables.config import TrainingConfig
from trainables.training.probe import Probed
from tuner.core import words
from tuner.search.base import ModelConfig
from tuner.space import space
from tuner.study.checks.env_versions import is_scored_during_a_curriculum
from tuner.study.checks.unused_keys import unused_key_warnings
from tuner.study.configs import algorithm_choice, untrainable
from tuner.study.configs.baseline import nest, unsearched_key_warnings
from tuner.study.configs.template import changes_the_task
from tuner.study.study import Study


def training_warnings(study: Study, seen: Sequence[Probed]) -> Iterator[str]:
    configs = [probed.config for probed in seen]
    given = nest(study.settings.baseline or {}, study.template.tree.get("params"))
    if study.template.required and study.baseline:
        yield from _moved_baseline(study, study.baseline, given)
    tree = algorithm_choice.narrowed(study.template.tree, given.pop("algorithm", None))
    yield from unsearched_key_warnings(tree, given)
    by_task = [one for probed in seen for one in probed.tasks or [probed]]
    yield from unused_key_warnings([one.config.params for one in by_task])
    baseline = study.baseline and study.baseline.config
    drawn = [one for one in configs if one == baseline or not untrainable.is_never_drawn(tree, one)]
    trained = drawn or configs
    for fault in (untrainable.without_updates, untrainable.oversized_batch, _frozen_target):
        if faulty := [config for config in trained if fault(config)]:
            alone = all(config == baseline for config in faulty)
            whose = "In the baseline" if alone else "In some trials"
            yield f"{'In training' if faulty == trained else whose}, {fault(faulty[0])}."
    yield from islice(filter(None, (one.warning for one in by_task)), 1)
    if study.common.target_score is not None and is_scored_during_a_curriculum(seen):
        yield (
            f"target_score may be reached on an easier task, as {study.objective.metric} is "
            "measured while env.schedules change it. Set objective: eval_return."
        )
    spaces = seen[0].spaces
    if spaces.grid and spaces.grid.is_large and all(_flattens(config) for config in configs):
        channels, height, width = spaces.grid.image
        yield (
            f"The observation's {height}x{width}x{channels} grid is flattened, as it is not a "
            "uint8 image. For a CNN, set params.conv_layers, such as [[16, 4, 2], [32, 3, 2]]."
        )


def _moved_baseline(study: Study, baseline: Probed, given: dict[str, Any]) -> Iterator[str]:
    if broken := study.template.broken_by_defaults(given):
        values = study.template.searched_values(baseline.config)
        yield (
            f"With the defaults, {broken.message} So the baseline has {words.settings(values)}. "
            "To choose its values, set baseline."
        )


def _flattens(config: TrainingConfig) -> bool:
    params = config.params
    if config.algorithm not in ALGORITHMS or not isinstance(params, LearnerParams):
        return False
    return not config.first_env.flatten and not params.has_encoder


def _frozen_target(config: TrainingConfig) -> str | None:
    """Explains why no update ever sees an updated target network, if that is so."""
    params = config.params
    if not (config.total_updates and isinstance(params, DQNParams | SACParams) and params.gamma):
        return None
    every, n_envs = params.target_update_interval, config.first_env.n_envs
    if isinstance(params, DQNParams):
        period, span = max(every // n_envs, 1) * n_envs, config.steps
        moves = (config.first_update // period + 1) * period < span
        detail = f"updates go from step {config.first_update:,} to step {span:,}"
    else:
        span, detail = config.total_updates, f"there are {config.total_updates:,} updates"
        moves = every < span or not params.target_network
    if moves or every == 1:
        return None
    return (
        f"the target network never moves: target_update_interval is {every:,}, and {detail}. "
        f"Lower it, to {max(1, span // 50):,} for example"
    )


def search_warnings(study: Study) -> Iterator[str]:
    search, tree, trials = study.settings.search, study.template.tree, study.trials
    if not space.is_searched(tree):
        return
    keys, earlier = len(list(space.dimensions(tree))), len(study.earlier.points)
    needed = max(search.random_trials(trials or 0) + 2, 2 * keys) - earlier
    if isinstance(search, ModelConfig) and trials and trials < needed:
        yield (
            f"{trials} trials are too few for {search.name.upper()} to model anything over "
            f"{keys} searched key{'s' * (keys > 1)}, so this is little more than a random search. "
            f"Raise trials to {needed} or more, or search fewer keys."
        )
    if search.exhaustive and trials and trials < study.grid_size:
        yield (
            f"The grid has {study.grid_size:,} points, and trials stops it after {trials:,}. "
            "Remove trials, or use search: random."
        )
    if search.exhaustive and study.settings.warm_start:
        yield "A grid is tried whole, so warm_start makes no difference. Remove it."
    yield from _env_version_warnings(study)
    yield from _alias_warnings(study)


def _env_version_warnings(study: Study) -> Iterator[str]:
    """Warns if trials are still scored on different versions of the environment."""
    common, tree = study.common, study.template.tree
    ties = space.ties(tree.get("eval_env"))
    follows = any(tie.key[1:2] in (("id",), ("kwargs",)) for tie in ties)
    shared_version = common.eval_env and common.scored_by_evaluation and not follows
    if shared_version or not changes_the_task(tree):
        return
    if (metric := study.objective.metric) in (common.metrics or ()):
        yield (
            f"Each trial's {metric} is measured on its own version of the environment. If the "
            f"searched options are only there to help training, tune eval_{metric} instead."
        )
        return
    fix = "Search only options that change neither"
    if "objective" in study.template.fixed and not (common.scored_by_evaluation or common.tasks):
        fix = "Set objective: eval_return, to score all on one"
    yield (
        "Each trial is scored on its own version of the environment. If the searched options "
        f"change its rewards or difficulty, the easiest will win. {fix}."
    )


def _alias_warnings(study: Study) -> Iterator[str]:
    """A YAML alias copies a distribution, but people expect it to copy the drawn value."""
    document, tree = study.document, study.template.tree
    found = {e.path: e for e in space.all_dimensions(tree) if not document.is_overridden(e.path)}
    for paths in document.parsed.aliased:
        for one, other in combinations([found[path] for path in paths if path in found], 2):
            first, second = map(space.enclosing_options, (one, other))
            if all(first[label] == second[label] for label in first.keys() & second.keys()):
                yield (
                    f"{one.label} and {other.label} share a distribution, and each key draws its "
                    f"own value. For one value, write {{same_as: {one.label}}} for the second."
                )
                break
