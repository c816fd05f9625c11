"""Scores all trials on the baseline's version of an environment whose options are searched."""

from collections.abc import Iterator
from functools import reduce
from operator import getitem
from typing import Any

from trainables.config import TrainingConfig
from trainables.rehearsal import adapts_the_agent
from trainables.settings import KeyPath
from tuner.study import space
from tuner.study.study import Study, changes_the_task

OF_THE_TASK = ("id", "kwargs", "wrappers", "schedules", "team", "others")


def baseline_version(study: Study) -> tuple[dict[str, Any], list[str]] | None:
    """An `eval_env` for a study that needs one, and the options that it holds fixed.

    What shapes a policy's observations or actions follows the trial, or that could not play.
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
        name = ".".join(map(str, ("env", *path)))
        if (path and path[0] not in OF_THE_TASK) or _shapes_the_policy(study, path):
            if not path:
                return None
            reduce(getitem, path[:-1], env)[path[-1]] = {"same_as": name}
        else:
            fixed.append(name)
    return (env, fixed) if fixed else None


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


def _shapes_the_policy(study: Study, path: KeyPath) -> bool:
    template = study.template
    points = [{}, *space.corners(reduce(getitem, path, template.tree["env"]))]
    versions = [one for one in map(template.at, points) if one and one.built]
    if any(one.spaces != versions[0].spaces for one in versions):
        return True
    wrappers = [_wrappers(one.config) for one in versions]
    differing = {one for own in wrappers for one in own if not all(one in w for w in wrappers)}
    return any(adapts_the_agent(name) for name, _ in differing)


def _wrappers(config: TrainingConfig) -> set[tuple[str, str]]:
    return {(wrapper.id, wrapper.model_dump_json()) for wrapper in config.first_env.wrappers}
