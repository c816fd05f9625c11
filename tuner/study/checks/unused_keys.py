"""Finds keys that have no effect, given the values of the other keys."""

from collections.abc import Iterator, Sequence
from functools import cache
from operator import attrgetter

from trainables.algorithms.params import OffPolicyParams, Params
from trainables.common import seeding
from trainables.common.data import Spaces
from trainables.common.settings import KeyPath
from trainables.config import TrainingConfig
from tuner.space import space
from tuner.study.configs import algorithm_choice
from tuner.study.study import Study

DRAWS = 32  # in addition to the corners, for a key that depends on two others together


def unused_key_warnings(seen: Sequence[Params]) -> list[str]:
    """Warns of keys that the study sets, but that none of these configurations uses."""

    def is_given(key: str, params: Params) -> bool:
        value, default = map(attrgetter(key), (params, params.model_validate({})))
        return bool(value != default) and default != "auto"  # validation has replaced "auto"

    unused = [dict(params.unused_keys()) for params in seen]
    return [
        f"params.{key} has no effect: it needs {needs}."
        for key, needs in unused[0].items()
        if all(key in own for own in unused) and any(is_given(key, params) for params in seen)
    ]


def unused_dimensions(study: Study) -> Iterator[tuple[KeyPath, str]]:
    """The path of each distribution that has no effect, and a warning that says why."""
    tree = study.template.tree
    inner = {key: tree[key] for key in ("algorithm", "params") if key in tree}
    followed = {".".join(tie.key[1:]) for tie in space.ties(tree)}
    generator, dropped = seeding.generator(0, "idle keys"), list[KeyPath]()
    tried = [{}, *space.corners(inner), *(space.draw(inner, generator) for _ in range(DRAWS))]

    @cache
    def unused_at(point: tuple[tuple[str, float], ...]) -> list[dict[str, str]]:
        """The unused keys at `point`, for each kind of environment in the study."""
        try:
            values = algorithm_choice.merged(space.realise(tree, dict(point)))
            config = TrainingConfig.model_validate(study.template.fixed | values)
            return [_unused_keys(config, spaces) for spaces in kinds.values()]
        except ValueError:
            return [{}]

    kinds = {(p.spaces, p.spaces.agents): p.spaces for e in study.extremes for p in e.tasks or [e]}
    for each in space.all_dimensions(inner):
        key, taken = _key(each), space.enclosing_options(each)
        if key in followed or any(each.path[: len(path)] == path for path in dropped):
            continue
        points = (tuple((point | taken).items()) for point in tried)
        if all(key in unused for point in points for unused in unused_at(point)):
            needs = unused_at(tuple(taken.items()))[0][key]
            dropped.append(each.path)
            yield each.path, f"params.{key} has no effect, and is not searched: it needs {needs}."


def _unused_keys(config: TrainingConfig, spaces: Spaces) -> dict[str, str]:
    params = config.params.resolve(spaces)
    unused = dict(params.unused_keys())
    stored = config.steps * spaces.agents
    if isinstance(params, OffPolicyParams) and params.buffer_size >= stored and not config.prefill:
        unused["buffer_size"] = "values below steps"
    return unused


def _key(dimension: space.Range | space.Choice) -> str:
    """As `unused_keys` names it."""
    key = ".".join(part for part in space.config_path(dimension)[1:] if isinstance(part, str))
    names = isinstance(dimension, space.Choice) and all(type(o) is str for o in dimension.options)
    return "network.name" if key == "network" and names else key
