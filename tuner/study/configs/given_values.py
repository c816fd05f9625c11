"""A configuration of a study in which some keys have given values, and the rest follow a point."""

from collections.abc import Mapping
from copy import deepcopy
from dataclasses import replace
from typing import Any

from trainables.common.settings import SettingError
from trainables.training.probe import Probed
from tuner.core.key_paths import dotted, value_at
from tuner.space import space
from tuner.study.configs import algorithm_choice, untrainable
from tuner.study.configs.template import Template
from tuner.study.file.dotted_keys import set_dotted

DEFAULT: Any = object()
"""As a given value, leaves its key out."""


def values_with(template: Template, point: space.Point, given: Mapping[str, Any]) -> dict[str, Any]:
    """`given` has full dotted keys. An `algorithm` among them must name one of the options."""
    tree = template.tree
    if isinstance(choice := tree.get("algorithm"), space.Choice):
        drawn = choice.options[int(point.get(choice.label, 0))]
        options = replace(choice, options=[drawn, *choice.options])
        tree = algorithm_choice.narrowed(tree | {"algorithm": options}, given.get("algorithm"))
    values: dict[str, Any] = space.realise(tree, point)
    for key, value in given.items():
        try:
            path = set_dotted(values, key, value if value is DEFAULT else deepcopy(value))
        except IndexError as error:
            raise SettingError(tuple(key.split(".")), f"{error}. Items count from 0.") from None
        if value is DEFAULT:
            del value_at(values, path[:-1])[path[-1]]
    return values


def worth_training(template: Template, values: dict[str, Any]) -> Probed:
    """Raises `ValidationError` or `SettingError` for values that are invalid, or learn nothing."""
    probed, usual = template.configure(values), template.at({})
    for check in (untrainable.without_updates, untrainable.oversized_batch):
        if (cause := check(probed.config)) and not (usual and check(usual.config)):
            raise SettingError(("params",), f"{cause}. Give other values.")
    return probed


def searched_paths(template: Template) -> set[str]:
    """Where in a configuration the study's distributions put their values."""
    return {dotted(space.config_path(one)) for one in space.all_dimensions(template.tree)}


def is_within(key: str, paths: set[str]) -> bool:
    return any(f"{key}.".startswith(f"{path}.") for path in paths)
