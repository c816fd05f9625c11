"""Keys that have no effect beside the others."""

from collections.abc import Iterator, Sequence
from functools import cache
from itertools import dropwhile
from operator import attrgetter

from trainables.algorithms.params import OffPolicyParams
from trainables.common import seeding
from trainables.common.data import Spaces
from trainables.common.settings import KeyPath
from trainables.config import TrainingConfig
from tuner.space import space
from tuner.study.configs import algorithm_choice
from tuner.study.study import Study

DRAWS = 32  # beside the corners, for a key that needs two others at once


def idle_warnings(seen: Sequence[OffPolicyParams]) -> list[str]:
    """For keys that are given, and change nothing in any of these configurations."""

    def is_given(key: str, params: OffPolicyParams) -> bool:
        value, default = map(attrgetter(key), (params, params.model_validate({})))
        return bool(value != default) and default != "auto"  # which is written out by now

    idle = [dict(params.idle_keys()) for params in seen]
    return [
        f"params.{key} has no effect: it needs {needs}."
        for key, needs in idle[0].items()
        if all(key in own for own in idle) and any(is_given(key, params) for params in seen)
    ]


def idle_dimensions(study: Study) -> Iterator[tuple[KeyPath, str]]:
    """Where each distribution is written that changes nothing, and a sentence on why."""
    tree = study.template.tree
    inner = {key: tree[key] for key in ("algorithm", "params") if key in tree}
    followed = {".".join(tie.key[1:]) for tie in space.ties(tree)}
    generator, dropped = seeding.generator(0, "idle keys"), list[KeyPath]()
    tried = [{}, *space.corners(inner), *(space.draw(inner, generator) for _ in range(DRAWS))]

    @cache
    def idle_at(point: tuple[tuple[str, float], ...]) -> list[dict[str, str]]:
        """For each kind of environment that the study has."""
        try:
            values = algorithm_choice.merged(space.realise(tree, dict(point)))
            config = TrainingConfig.model_validate(study.template.fixed | values)
            return [_idle_keys(config, spaces) for spaces in kinds.values()]
        except ValueError:
            return [{}]

    kinds = {(p.spaces, p.spaces.agents): p.spaces for e in study.extremes for p in e.tasks or [e]}
    for each in space.all_dimensions(inner):
        key, taken = _key(each), space.options_around(each)
        if key in followed or any(each.path[: len(path)] == path for path in dropped):
            continue
        points = (tuple((point | taken).items()) for point in tried)
        if all(key in idle for point in points for idle in idle_at(point)):
            needs = idle_at(tuple(taken.items()))[0][key]
            dropped.append(each.path)
            yield each.path, f"params.{key} has no effect, and is not searched: it needs {needs}."


def _idle_keys(config: TrainingConfig, spaces: Spaces) -> dict[str, str]:
    params = config.params.resolve(spaces)
    idle = dict(params.idle_keys())
    if params.buffer_size >= config.steps * spaces.agents and not config.prefill:
        idle["buffer_size"] = "values below steps"
    return idle


def _key(dimension: space.Range | space.Choice) -> str:
    """As `idle_keys` names it."""
    parts = [part for part in dimension.path if isinstance(part, str) and part != "choice"]
    key = ".".join(
        dropwhile(lambda p: p in ("algorithm", "params") or algorithm_choice.is_a_name(p), parts)
    )
    names = isinstance(dimension, space.Choice) and all(type(o) is str for o in dimension.options)
    return "network.name" if key == "network" and names else key
