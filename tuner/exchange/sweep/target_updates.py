"""How far and how often a sweep's script moves its target network."""

from typing import Any

from trainables.common.settings import SettingError
from tuner.exchange.common.draft import Draft
from tuner.exchange.common.literals import is_number
from tuner.exchange.sb3.target_updates import COUNTED_OTHERWISE, our_interval
from tuner.exchange.sweep.distributions import one_of, options_of
from tuner.exchange.sweep.params import Settings, ends_of
from tuner.exchange.sweep.settings import Setting

INTERVAL = "target_update_interval"
MEND = f"Say how often it moves, with --set params.{INTERVAL}=N."


def carry_targets(draft: Draft, settings: Settings, algorithms: list[str], runs_sb3: bool) -> None:
    if "polyak" in settings and "tau" not in settings:
        polyak = settings["tau"] = settings.pop("polyak")
        if min(ends_of(polyak.value), default=0) > 0.5:  # the share that stays, as in Spinning Up
            shares = map(_complement, options_of(polyak.value))
            settings["tau"] = polyak._replace(value=one_of(shares))
    if f"params.{INTERVAL}" in draft.asked.keys:
        return
    if runs_sb3 and "sac" in algorithms and INTERVAL in settings:
        _recount(draft, settings)
    elif not runs_sb3 and "dqn" in algorithms and "tau" in settings and INTERVAL not in settings:
        _soft_updates(draft, settings, settings["tau"])


def _soft_updates(draft: Draft, settings: Settings, tau: Setting) -> None:
    """A script that has a small tau and no interval moves its target whenever it learns."""
    if min(ends_of(tau.value), default=1) >= 1:
        return
    if 1 in options_of(tau.value):
        cause = "has 1 among its values, so the script moves its target only now and then."
        draft.problems.append(SettingError(tau.at, f"{cause} {MEND}"))
        return
    every = settings["train_freq"].value if "train_freq" in settings else 1
    interval = every if type(every) is int else 1
    draft.put(f"params.{INTERVAL}", interval, tau.at)
    draft.note(tau.at, f"is a soft update, so {INTERVAL} is {interval}.", tau.name)


def _recount(draft: Draft, settings: Settings) -> None:
    given, params = settings[INTERVAL], {key: one.value for key, one in settings.items()}
    env = draft.study["env"]
    n_envs = (env[0] if isinstance(env, list) else env).get("n_envs", 1)
    ours = [our_interval(one, params, n_envs) for one in options_of(given.value)]
    if None in ours:
        draft.problems.append(SettingError(given.at, f"{COUNTED_OTHERWISE}. {MEND}"))
    elif ours != options_of(given.value):
        settings[INTERVAL] = given._replace(value=one_of(ours))
        message = f"became {', '.join(map(str, ours))}, as {COUNTED_OTHERWISE}."
        draft.note(given.at, message, given.name)


def _complement(value: Any) -> Any:
    return round(1 - value, 12) if is_number(value) else {"one_minus": value}
