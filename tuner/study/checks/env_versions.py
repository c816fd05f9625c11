"""Keeps the easiest version of an environment from winning, when its options vary.

If options are searched, all trials are scored on the baseline's version. Where that is impossible,
options that change the rewards are refused.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from typing import Any

from trainables.common import isolation
from trainables.common.settings import KeyPath, SettingError
from trainables.envs.config import EnvConfig
from trainables.training.diagnostics.versions import only_observations_differ, rewards_differ
from trainables.training.dry_run import changes_agent_interface
from trainables.training.probe import Probed
from tuner.core.key_paths import dotted, value_at
from tuner.space import space
from tuner.study.configs.template import TASK_KEYS, changes_the_task
from tuner.study.study import Study

MAX_PLAYED_VERSIONS = 4
MAX_SECONDS = 90.0  # per option; the dry runs have shorter limits of their own


def shared_eval_env(
    study: Study, stored: dict[str, Any] | None
) -> tuple[dict[str, Any], list[str]] | None:
    """An `eval_env` for a study that needs one, and the options that it fixes at the baseline's.

    An option that changes observations or actions follows the trial, whose policy depends on it.
    """
    tree, common = study.template.tree, study.common
    named = "objective" in study.template.fixed and not common.scored_by_evaluation
    if not changes_the_task(tree) or common.eval_env or common.tasks or named:
        return None
    baseline = study.baseline or study.template.baseline({})
    if not baseline.built:
        return None
    env = space.escape(baseline.config.first_env.model_dump(mode="json", exclude_none=True))
    fixed = []
    for path in _searched_options(tree["env"]):
        name = dotted(("env", *path))
        if stored is not None:
            follows = name in _followed(space.parse(stored["eval_env"], ("eval_env",), []))
        else:
            follows = (path and path[0] not in TASK_KEYS) or _changes_policy_interface(study, path)
        if not follows:
            fixed.append(name)
        elif path:
            value_at(env, path[:-1])[path[-1]] = {"same_as": name}
    return (env, fixed) if fixed else None


def is_scored_during_a_curriculum(seen: Sequence[Probed]) -> bool:
    """Training returns follow `env.schedules`, whereas evaluation always has their end values."""
    configs = (one.config for one in seen if not one.config.scored_by_evaluation)
    return any(env.schedules for config in configs for env in config.envs)


def shared_score_ranges(study: Study) -> Iterator[tuple[int, dict[str, Any]]]:
    """The baseline's score range for each task with searched options, for all versions to share."""
    tasks = study.template.tree["env"]
    for position, task in enumerate(tasks if isinstance(tasks, list) else ()):
        searched = isinstance(task, dict) and space.varies(task) and not space.varies(task["id"])
        if searched and "score_range" not in task:
            own = (study.baseline or study.extremes[0]).config.tasks[position]
            keys = {"score_range", "squash_score"}
            yield position, own.model_dump(mode="json", include=keys, exclude_none=True)


def unfair_option_errors(study: Study, written: Study) -> Iterator[SettingError]:
    """Errors for options that change the rewards while each trial is scored on its own version.

    An option is allowed if the `eval_env` that the user wrote follows it with `same_as`, or if
    the objective is one of the study's own metrics, which rewards do not change.
    """
    if study.objective.metric in (study.common.metrics or ()):
        return
    tree, common = study.template.tree, study.common
    intended, followed = (_followed(one.template.tree.get("eval_env")) for one in (written, study))
    listed = isinstance(tree["env"], list)
    for task, env in enumerate(tree["env"] if listed else [tree["env"]]):
        for option in _searched_options(env) if space.is_searched(env) else ():
            path = (task, *option) if listed else option
            name = dotted(("env", *path))
            shared = common.eval_env and common.scored_by_evaluation and name not in followed
            if shared or name in intended or (option and option[0] not in TASK_KEYS):
                continue
            versions = _versions(study, path)
            own = [one.tasks[task] if listed else one for one in versions]
            if _share_action_space(own) and _compare_by_playing(rewards_differ, own):
                yield SettingError(
                    ("env", *path),
                    "random actions earn more with some of its values than with others, so the "
                    f"easiest version would win. {_fix(study, name, own)}",
                )


def _fix(study: Study, name: str, versions: list[Probed]) -> str:
    if study.common.tasks:
        return "Give it one value, or search it in a study of that task alone."
    fix = "Set objective: eval_return, to score all on one version"
    if any(one.spaces != versions[0].spaces for one in versions):
        fix = "Give it one value, as no policy can play another version"
    elif study.common.whole_trainer:
        fix += ", with a trainer that has an act method"
    return f"{fix}. If its versions are to compete, write {{same_as: {name}}} for it in eval_env."


def _followed(eval_env: Any) -> set[str]:
    return {".".join(tie.key) for tie in space.ties(eval_env)}


def _searched_options(env: Any) -> Iterator[KeyPath]:
    if not isinstance(env, dict):
        yield ()
        return
    for key, value in env.items():
        if key == "kwargs" and isinstance(value, dict):
            yield from ((key, name) for name in value if space.varies(value[name]))
        elif key == "wrappers" and isinstance(value, list):
            yield from ((key, at) for at, wrapper in enumerate(value) if space.varies(wrapper))
        elif space.varies(value):
            yield (key,)


def _versions(study: Study, path: KeyPath) -> list[Probed]:
    """The configurations at the extremes of one option."""
    points = study.template.corners(value_at(study.template.tree["env"], path))
    return [one for one in map(study.template.at, points) if one and one.built]


def _changes_policy_interface(study: Study, path: KeyPath) -> bool:
    versions = _versions(study, path)
    if any(one.spaces != versions[0].spaces for one in versions) or _adapt_the_agent(versions):
        return True
    option = value_at(study.template.tree["env"], path)
    by_degree = any(
        isinstance(one, space.Range) or all(type(value) in (int, float) for value in one.options)
        for one in space.all_dimensions(option)
    )
    return _compare_by_playing(lambda envs: only_observations_differ(envs, by_degree), versions)


def _share_action_space(versions: list[Probed]) -> bool:
    kinds = {(s.discrete, s.n_actions, s.branches, s.agents) for s in (v.spaces for v in versions)}
    return len(kinds) == 1 and not _adapt_the_agent(versions)


def _adapt_the_agent(versions: list[Probed]) -> bool:
    """Whether a wrapper that only some versions have changes the observations or actions."""
    lists = [one.config.first_env.wrappers for one in versions]
    differing = (one for own in lists for one in own if not all(one in other for other in lists))
    return any(changes_agent_interface(wrapper.id) for wrapper in differing)


def _compare_by_playing(compare: Callable[[list[EnvConfig]], bool], versions: list[Probed]) -> bool:
    envs = [one.config.first_env for one in versions[:MAX_PLAYED_VERSIONS]]
    with suppress(isolation.UserCodeFailed), isolation.within(MAX_SECONDS):
        return len(envs) > 1 and compare(envs)
    return False
