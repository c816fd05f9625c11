"""Rewrites the settings that training scripts define otherwise than a study does."""

from itertools import product
from typing import Any

from tuner.exchange.common.draft import Draft
from tuner.exchange.common.literals import is_number
from tuner.exchange.common.writing import inline
from tuner.exchange.sb3.names import SPELLINGS, study_spelling
from tuner.exchange.sb3.target_updates import INTERVAL, SET_INTERVAL, import_intervals
from tuner.exchange.sweep.distributions import ends_of, one_of, options_of
from tuner.exchange.sweep.names import snake_case
from tuner.exchange.sweep.rollouts import rewrite_rollouts
from tuner.exchange.sweep.settings import Setting, Settings

MAX_LAYERS = 16
MAX_RETURN_STEPS = 50
# A smaller epsilon decay is subtracted. A larger one is per step, or a count.
EPISODE_DECAY_RANGE = (0.5, 0.9998)


def rewrite(draft: Draft, settings: Settings, algorithms: list[str], runs_sb3: bool) -> None:
    _rewrite_targets(draft, settings, algorithms, runs_sb3)
    for key in settings.keys() & SPELLINGS.keys():
        spelt = (study_spelling(key, one) for one in options_of(settings[key].value))
        settings[key] = settings[key]._replace(value=one_of(spelt))
    _rewrite_layers(draft, settings)
    _rewrite_temperature(draft, settings)
    _rewrite_switches(settings)
    _rewrite_exploration(draft, settings)
    if "ppo" in algorithms:
        rewrite_rollouts(draft, settings)
    _drop_homonyms(draft, settings, algorithms)


def _rewrite_targets(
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


def _switch_to_names(switch: Setting, on: str, off: str) -> Setting:
    return switch._replace(value=one_of(on if one else off for one in options_of(switch.value)))


def _rewrite_layers(draft: Draft, settings: Settings) -> None:
    given = settings.get("net_arch")
    if given and all(map(is_number, options_of(given.value))):
        counts = max(options_of(given.value)) < MAX_LAYERS  # as in `hidden_layers: 2`
        if (key := "depth" if counts else "width") not in settings:
            settings[key] = settings.pop("net_arch")
    if "net_arch" in settings:
        return
    if "first_width" in settings:
        own = [settings.pop(key) for key in ("first_width", "second_width") if key in settings]
        name = " and ".join(one.name for one in own)
        settings["net_arch"] = Setting(name, own[0].at, [one.value for one in own])
    elif width := settings.pop("width", None):
        depths = _depths(settings["depth"].value) if "depth" in settings else []
        if depths:
            width = width._replace(name=f"{width.name} and {settings.pop('depth').name}")
        elif not any(isinstance(one, list) for one in options_of(width.value)):
            draft.note(width.at, "is read as the width of two layers.", width.name)
        if any(isinstance(one, dict) for one in options_of(width.value)):
            draft.note(width.at, "each layer draws a width of its own.", width.name)
        shapes = product(options_of(width.value), depths or [2])
        value = one_of(w if isinstance(w, list) else [w] * depth for w, depth in shapes)
        settings["net_arch"] = width._replace(value=value)


def _depths(depth: Any) -> list[int]:
    match depth:
        case {"int": [low, high]} if 0 <= low <= high <= MAX_LAYERS:
            return list(range(low, high + 1, depth.get("step", 1)))
    counts = options_of(depth)
    return counts if all(type(one) is int and 0 <= one <= MAX_LAYERS for one in counts) else []


def _rewrite_temperature(draft: Draft, settings: Settings) -> None:
    if not (switch := settings.pop("autotune", None)):
        return
    fixed = settings.get("ent_coef")
    if fixed and all(options_of(switch.value)):
        draft.drop(fixed.at, f"has no effect beside {switch.name}.", fixed.name)
    elif fixed:
        automatic = ["auto"] * any(options_of(switch.value))
        settings["ent_coef"] = fixed._replace(value=one_of(automatic + options_of(fixed.value)))
        return
    elif not all(options_of(switch.value)):
        draft.drop(switch.at, "needs a fixed temperature. Set params.ent_coef.", switch.name)
        return
    settings["ent_coef"] = switch._replace(value="auto")


def _rewrite_switches(settings: Settings) -> None:
    if both := settings.pop("normalize", None):
        settings.setdefault("normalize_observations", both)
        settings.setdefault("normalize_rewards", both)
    if "anneal_lr" in settings and "lr_schedule" not in settings:
        settings["lr_schedule"] = _switch_to_names(settings.pop("anneal_lr"), "linear", "constant")
    if "replay" in settings:
        return
    if switch := settings.pop("prioritized", None):
        settings["replay.name"] = _switch_to_names(switch, "proportional", "uniform")
    elif option := settings.get("replay.alpha") or settings.get("replay.beta"):
        settings["replay.name"] = option._replace(value="proportional")


def _rewrite_exploration(draft: Draft, settings: Settings) -> None:
    if decay := settings.get("exploration_decay"):
        ends, (low, high) = ends_of(decay.value), EPISODE_DECAY_RANGE
        if ends and (max(ends) < low or min(ends) > high):
            why = "is not a factor per episode, and scripts count it in many ways."
            draft.drop(decay.at, f"{why} Set params.exploration_fraction.", decay.name)
            del settings["exploration_decay"]
        elif "exploration_schedule" not in settings:
            settings["exploration_schedule"] = decay._replace(value="multiplicative")
            draft.note(decay.at, "multiplies epsilon after each episode.", decay.name)
    counted, steps = settings.get("exploration_steps"), draft.study["steps"]
    if counted and "exploration_fraction" not in settings and is_number(steps) and steps > 0:
        share, beyond = _as_fraction(settings.pop("exploration_steps").value, steps)
        why = f"{beyond} cannot be expressed, as a decay must end within the {steps:,} steps."
        if beyond and not isinstance(share, dict):  # nothing would be left to choose between
            share = one_of([1] if share is None else [share, 1])
            why += " A decay over all of them is tried instead."
        if beyond:
            draft.drop(counted.at, f"{why} --set steps=N gives it more.", counted.name)
        settings["exploration_fraction"] = counted._replace(value=share)


def _as_fraction(length: Any, steps: float) -> tuple[Any, str]:
    """The part of `length` that fits in `steps`, as a fraction of them, and the rest as text."""
    match length:
        case {"int": [low, high]} | {"uniform": [low, high]}:
            kind = "uniform"
        case {"logint": [low, high]} | {"loguniform": [low, high]}:
            kind = "loguniform"
        case _:
            options = options_of(length)
            beyond = [n for n in options if isinstance(n, dict) or (is_number(n) and n > steps)]
            kept = [n / steps if is_number(n) else n for n in options if n not in beyond]
            return one_of(kept) if kept else None, ", ".join(map(inline, beyond))
    share = {kind: [low / steps, min(high / steps, 1)]} if low < steps else None
    return share, f"{inline(max(low, steps))} to {inline(high)}" if high > steps else ""


def _drop_homonyms(draft: Draft, settings: Settings, algorithms: list[str]) -> None:
    """Drops keys whose values show that the script means something else by the name."""
    length, rate = settings.get("n_steps"), settings.get("learning_rate")
    if (
        length
        and "ppo" not in algorithms
        and min(ends_of(length.value), default=0) > MAX_RETURN_STEPS
    ):
        why = "is too long for a return, so it is the length of a rollout or of the training."
        draft.drop(length.at, why, settings.pop("n_steps").name)
    if rate and "step_size" in snake_case(rate.name) and min(ends_of(rate.value), default=0) >= 1:
        why = "is too large for a learning rate, so it is the period of a schedule."
        draft.drop(rate.at, why, settings.pop("learning_rate").name)
