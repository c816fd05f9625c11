"""Converts how far and how often a sweep's script moves its target network."""

from tuner.exchange.common.draft import Draft
from tuner.exchange.common.literals import is_number
from tuner.exchange.sb3.target_updates import INTERVAL, SET_INTERVAL, import_intervals
from tuner.exchange.sweep.distributions import one_of, options_of
from tuner.exchange.sweep.params import Settings, ends_of
from tuner.exchange.sweep.settings import Setting


def convert_targets(
    draft: Draft, settings: Settings, algorithms: list[str], runs_sb3: bool
) -> None:
    if "polyak" in settings and "tau" not in settings:
        polyak = settings["tau"] = settings.pop("polyak")
        if min(ends_of(polyak.value), default=0) > 0.5:  # the fraction kept, as in Spinning Up
            kept = options_of(polyak.value)
            shares = (round(1 - one, 12) if is_number(one) else {"one_minus": one} for one in kept)
            settings["tau"] = polyak._replace(value=one_of(shares))
    if f"params.{INTERVAL}" in draft.request.keys:
        return
    if runs_sb3 and "sac" in algorithms and INTERVAL in settings:
        given, params = settings[INTERVAL], {key: one.value for key, one in settings.items()}
        intervals = import_intervals(draft, given.at, options_of(given.value), params, given.name)
        settings[INTERVAL] = given._replace(value=one_of(intervals))
    elif not runs_sb3 and "dqn" in algorithms and "tau" in settings and INTERVAL not in settings:
        _soft_updates(draft, settings, settings["tau"])


def _soft_updates(draft: Draft, settings: Settings, tau: Setting) -> None:
    """A script that has a small tau and no interval moves its target whenever it learns."""
    if min(ends_of(tau.value), default=1) >= 1:
        return
    if 1 in options_of(tau.value):
        cause = "has 1 among its values, so the script moves its target only at intervals."
        draft.add_problem(tau.at, f"{cause} {SET_INTERVAL}")
        return
    every = settings["train_freq"].value if "train_freq" in settings else 1
    interval = every if type(every) is int else 1
    draft.put(f"params.{INTERVAL}", interval, tau.at)
    draft.note(tau.at, f"is a soft update, so {INTERVAL} is {interval}.", tau.name)
