"""Converts a sweep's hyperparameters to `params`, rewriting those that scripts define otherwise."""

from itertools import product
from typing import Any

from trainables.algorithms import ALGORITHMS
from trainables.common.settings import KeyPath
from tuner.exchange.common.draft import Draft
from tuner.exchange.common.literals import is_number
from tuner.exchange.common.notes import line_of
from tuner.exchange.common.writing import inline
from tuner.exchange.sb3.names import SPELLINGS, study_spelling
from tuner.exchange.sweep.aliases import snake_case
from tuner.exchange.sweep.distributions import Unusable, one_of, options_of
from tuner.exchange.sweep.names import meaning
from tuner.exchange.sweep.settings import Setting
from tuner.exchange.sweep.validation import narrow_to_valid

Settings = dict[str, Setting]
MAX_LAYERS = 16
MAX_RETURN_STEPS = 50
# A smaller epsilon decay is subtracted. A larger one is per step, or a count.
EPISODE_DECAY_RANGE = (0.5, 0.9998)


def convert_params(draft: Draft, settings: Settings, algorithms: list[str]) -> set[KeyPath]:
    """Returns the sweep's paths that were converted. A key goes only to algorithms that have it."""
    for key in settings.keys() & SPELLINGS.keys():
        spelt = (study_spelling(key, one) for one in options_of(settings[key].value))
        settings[key] = settings[key]._replace(value=one_of(spelt))
    _rewrite_layers(draft, settings)
    _rewrite_temperature(draft, settings)
    _rewrite_switches(settings)
    _rewrite_exploration(draft, settings)
    _drop_homonyms(draft, settings)
    own: dict[str, dict[str, Any]] = {name: {} for name in algorithms}
    carried = set()
    for key in sorted(settings, key=lambda key: line_of(draft.place(settings[key].at))):
        name, at, value = settings[key]
        section = key.partition(".")[0]
        owners = [one for one in algorithms if section in ALGORITHMS[one].params_type.model_fields]
        if (found := meaning(name)) and (named := ALGORITHMS.keys() & found.prefix):
            owners = [one for one in owners if one in named]  # as in `sac.lr`
        try:
            if not owners:
                raise Unusable(f"has no counterpart in {' or '.join(algorithms)}.")
            if section != key and section in settings:
                raise Unusable(f"{settings[section].name} already gives all of {section}.")
            value, remark = narrow_to_valid(owners[0], key, value)
        except Unusable as cause:
            draft.drop(at, str(cause), name)
            continue
        if remark:
            draft.note(at, remark, name)
        if owners == algorithms:
            draft.put(f"params.{key}", value, at)
        for owner in owners if owners != algorithms else ():
            own[owner][key] = value
        draft.renamed(name, key)
        carried.add(at)
    options = [{"name": name, "params": params} if params else name for name, params in own.items()]
    draft.study["algorithm"] = one_of(options)
    return carried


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


def _drop_homonyms(draft: Draft, settings: Settings) -> None:
    """Drops keys whose values show that the script means something else by the name."""
    length, rate = settings.get("n_steps"), settings.get("learning_rate")
    if length and min(ends_of(length.value), default=0) > MAX_RETURN_STEPS:
        why = "is too long for a return, so it is the length of a rollout or of the training."
        draft.drop(length.at, why, settings.pop("n_steps").name)
    if rate and "step_size" in snake_case(rate.name) and min(ends_of(rate.value), default=0) >= 1:
        why = "is too large for a learning rate, so it is the period of a schedule."
        draft.drop(rate.at, why, settings.pop("learning_rate").name)


def ends_of(value: Any) -> list[float]:
    """The numbers in a choice, or at the ends of a range."""
    if isinstance(value, dict):
        return [end for key, inner in value.items() if key != "step" for end in ends_of(inner)]
    if isinstance(value, list):
        return [end for inner in value for end in ends_of(inner)]
    return [value] if is_number(value) else []
