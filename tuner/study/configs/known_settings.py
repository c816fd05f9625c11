"""The settings that are known to work, as points in a study's space for it to try first."""

from collections.abc import Iterator
from itertools import chain, zip_longest
from typing import Any

from trainables.training.probe import Probed
from tuner.space import space
from tuner.space.nearest import nearest
from tuner.study.configs import algorithm_choice, portfolio
from tuner.study.configs.moved_entry import Move
from tuner.study.configs.moved_rollout import RolloutMove
from tuner.study.configs.template import Template

MAX_POINTS = 6  # for each algorithm
MIN_GAP = 0.05  # of some range, for a point to be worth a trial beside another


def known_points(template: Template, common: Probed) -> list[space.Point]:
    """Valid and distinct points, the most promising first. None for a user's own algorithm.

    `common` is the baseline, or else any configuration of the study. It gives the task, and the
    values of keys that nothing is known of, such as the environment's.
    """
    if not space.is_searched(template.tree) or "command" in template.fixed:
        return []
    by_algorithm = [_points_of(template, common, *one) for one in _algorithms(template)]
    in_turns = filter(None, chain.from_iterable(zip_longest(*by_algorithm)))
    return [point for _, point in sorted(in_turns, key=lambda pair: not pair[0])]


def _algorithms(template: Template) -> Iterator[tuple[dict[str, Any], space.Point]]:
    """The space of each algorithm, and the part of a point that chooses it."""
    tree = template.tree
    if not isinstance(choice := tree.get("algorithm"), space.Choice):
        yield tree | {"algorithm": str(template.fixed["algorithm"]).lower()}, {}
        return
    for index, option in enumerate(choice.options):
        alone = tree | {"algorithm": space.Choice(choice.label, [option])}
        yield algorithm_choice.narrowed(alone, None), {choice.label: index}


def _points_of(
    template: Template, common: Probed, tree: dict[str, Any], chosen: space.Point
) -> list[tuple[bool, space.Point]]:
    """Each point, after whether its entry was made for the study's own environment."""
    config, algorithm = common.config, tree["algorithm"]
    env_ids = [env.id for env in config.envs]
    usual = nearest(template.tree, [config.as_study()]) | nearest(tree, [config.as_study()])
    found: list[tuple[bool, space.Point]] = []
    move = RolloutMove if algorithm == "ppo" else Move
    for entry in portfolio.best_first(algorithm, env_ids, common.spaces, config.steps):
        moved = move(entry, algorithm, tree, common).point()
        point = _valid(template, usual | chosen, moved)
        if point and all(differ(point, other) for _, other in found):
            found.append((entry.is_tuned_for(env_ids), point))
        if len(found) == MAX_POINTS:
            break
    return found


def _valid(template: Template, usual: space.Point, moved: space.Point) -> space.Point | None:
    """`moved`, or if its values are invalid together, `moved` with one of them as `usual`."""
    changed = [label for label in moved if usual.get(label, moved[label]) != moved[label]]
    for undone in ({}, *({label: usual[label]} for label in changed)):
        if template.at(point := _completed(template.tree, usual | moved | undone)):
            return point
    return None


def _completed(tree: dict[str, Any], point: space.Point) -> space.Point:
    """`point` with exactly the labels that a draw with its choices would have."""
    return space.point_of(
        tree, lambda one: point.get(one.label, 0.5 if isinstance(one, space.Range) else 0)
    )


def differ(point: space.Point, other: space.Point) -> bool:
    return point.keys() != other.keys() or any(abs(point[k] - other[k]) >= MIN_GAP for k in point)
