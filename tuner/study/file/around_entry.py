"""Fits a starter's `params` around the settings that are known to work on its environment."""

from typing import Any

from trainables.algorithms import ALGORITHMS
from trainables.algorithms.params import OffPolicyParams
from tuner.space import space
from tuner.study.configs.portfolio import Entry

FEWER_UPDATES = (4, 2, 1)  # the entry's are divided by these, as fewer make a trial faster


def params_around(entry: Entry, algorithm: str, params: dict[str, Any]) -> dict[str, Any]:
    """What is fixed takes the entry's value, and what is searched is widened to hold it."""
    known = ALGORITHMS[algorithm].params_type.model_validate(entry.params)
    values = known.model_dump(mode="json") | entry.params
    fitted = {
        key: _widened(given, values[key]) if _is_searched(given) else values[key]
        for key, given in params.items()
        if _is_searched(given) or key in entry.params
    }
    fitted |= {key: value for key, value in entry.params.items() if key not in fitted}
    if not isinstance(known, OffPolicyParams):
        return fitted
    updates = known.updates_after(known.steps_per_round(entry.n_envs))
    if updates > 1 and _is_searched(params.get("train_freq")):
        options = sorted({max(1, updates // divisor) for divisor in FEWER_UPDATES})
        fitted |= {"train_freq": known.train_freq, "gradient_steps": {"choice": options}}
    return fitted


def _is_searched(written: Any) -> bool:
    return isinstance(written, dict) and bool(written.keys() & set(space.KINDS))


def _widened(distribution: dict[str, Any], value: Any) -> dict[str, Any]:
    ((kind, given),) = distribution.items()
    if kind == "one_minus":
        return {kind: _widened(given, round(1 - value, 12))}
    if kind == "choice":
        return {kind: given if value in given else sorted([*given, value])}
    return {kind: [min(given[0], value), max(given[1], value)]}
