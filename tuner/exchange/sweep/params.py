"""A sweep's hyperparameters as `params`, those too that scripts spell in another way."""

from collections.abc import Callable
from itertools import product
from typing import Any

from trainables.algorithms import ALGORITHMS
from trainables.common.settings import KeyPath
from tuner.exchange.common.draft import Draft
from tuner.exchange.common.literals import is_number
from tuner.exchange.common.writing import inline
from tuner.exchange.sweep.aliases import spelt
from tuner.exchange.sweep.distributions import Unusable, one_of, options_of
from tuner.exchange.sweep.names import meaning
from tuner.exchange.sweep.settings import Setting
from tuner.exchange.sweep.validation import legal

Settings = dict[str, Setting]
MAX_LAYERS = 16
MAX_RETURN_STEPS = 50
FACTORS_AN_EPISODE = (0.5, 0.9998)  # below, it is subtracted; above, it is for each step or a count
SPELT_OTHERWISE = {
    "mse": "squared",
    "smooth_l1": "huber",
    "small": [64, 64],  # these three as in RL Zoo's own search
    "medium": [256, 256],
    "big": [400, 300],
}


def carry_params(draft: Draft, settings: Settings, algorithms: list[str]) -> set[KeyPath]:
    """Returns the places of what is carried. A key goes only to the `algorithms` that have it."""
    for rewrite in (_layers, _temperature, _switches, _priorities, _exploration, _look_alikes):
        rewrite(draft, settings)
    own: dict[str, dict[str, Any]] = {name: {} for name in algorithms}
    carried = set()
    for key, (name, at, value) in sorted(settings.items(), key=lambda item: _order(draft, item[1])):
        section = key.partition(".")[0]
        owners = [one for one in algorithms if section in ALGORITHMS[one].params_type.model_fields]
        if (found := meaning(name)) and (named := ALGORITHMS.keys() & found.prefix):
            owners = [one for one in owners if one in named]  # as in `sac.lr`
        try:
            if not owners:
                raise Unusable(f"has no counterpart in {' or '.join(algorithms)}.")
            if section != key and section in settings:
                raise Unusable(f"{settings[section].name} already gives all of {section}.")
            value, remark = legal(owners[0], key, value)
        except Unusable as cause:
            draft.lose(at, str(cause), name)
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


def _order(draft: Draft, setting: Setting) -> int:
    return int(draft.place(setting.at).rpartition(":")[2])


def _each(setting: Setting, change: Callable[[Any], Any]) -> Setting:
    return setting._replace(value=one_of(map(change, options_of(setting.value))))


def _layers(draft: Draft, settings: Settings) -> None:
    for key in settings.keys() & {"net_arch", "loss"}:
        settings[key] = _each(settings[key], _respelt)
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
        depths = _listed(settings["depth"].value) if "depth" in settings else []
        if depths:
            width = width._replace(name=f"{width.name} and {settings.pop('depth').name}")
        elif not any(isinstance(one, list) for one in options_of(width.value)):
            draft.note(width.at, "is taken for the width of two layers.", width.name)
        if any(isinstance(one, dict) for one in options_of(width.value)):
            draft.note(width.at, "each layer draws a width of its own.", width.name)
        shapes = product(options_of(width.value), depths or [2])
        value = one_of(w if isinstance(w, list) else [w] * depth for w, depth in shapes)
        settings["net_arch"] = width._replace(value=value)


def _respelt(value: Any) -> Any:
    return SPELT_OTHERWISE.get(value.lower(), value) if isinstance(value, str) else value


def _listed(depth: Any) -> list[int]:
    match depth:
        case {"int": [low, high]} if 0 <= low <= high <= MAX_LAYERS:
            return list(range(low, high + 1, depth.get("step", 1)))
    counts = options_of(depth)
    return counts if all(type(one) is int and 0 <= one <= MAX_LAYERS for one in counts) else []


def _temperature(draft: Draft, settings: Settings) -> None:
    if not (switch := settings.pop("autotune", None)):
        return
    fixed = settings.get("ent_coef")
    if fixed and all(options_of(switch.value)):
        draft.lose(fixed.at, f"has no effect beside {switch.name}.", fixed.name)
    elif fixed:
        automatic = ["auto"] * any(options_of(switch.value))
        settings["ent_coef"] = fixed._replace(value=one_of(automatic + options_of(fixed.value)))
        return
    elif not all(options_of(switch.value)):
        draft.lose(switch.at, "needs the temperature that stays. Set params.ent_coef.", switch.name)
        return
    settings["ent_coef"] = switch._replace(value="auto")


def _switches(draft: Draft, settings: Settings) -> None:
    if both := settings.pop("normalize", None):
        settings.setdefault("normalize_observations", both)
        settings.setdefault("normalize_rewards", both)
    if "anneal_lr" in settings and "lr_schedule" not in settings:
        anneal = settings.pop("anneal_lr")
        settings["lr_schedule"] = _each(anneal, lambda on: "linear" if on else "constant")


def _priorities(draft: Draft, settings: Settings) -> None:
    if "replay" in settings:
        return
    if switch := settings.pop("prioritized", None):
        settings["replay.name"] = _each(switch, lambda on: "proportional" if on else "uniform")
    elif option := settings.get("replay.alpha") or settings.get("replay.beta"):
        settings["replay.name"] = option._replace(value="proportional")


def _exploration(draft: Draft, settings: Settings) -> None:
    if decay := settings.get("exploration_decay"):
        ends, (low, high) = ends_of(decay.value), FACTORS_AN_EPISODE
        if ends and (max(ends) < low or min(ends) > high):
            why = "is no factor for each episode, and scripts count it in many ways."
            draft.lose(decay.at, f"{why} Set params.exploration_fraction.", decay.name)
            del settings["exploration_decay"]
        elif "exploration_schedule" not in settings:
            settings["exploration_schedule"] = decay._replace(value="multiplicative")
            draft.note(decay.at, "multiplies epsilon after each episode.", decay.name)
    counted, steps = settings.get("exploration_steps"), draft.study["steps"]
    if counted and "exploration_fraction" not in settings and is_number(steps) and steps > 0:
        share, beyond = _as_share(settings.pop("exploration_steps").value, steps)
        why = f"{beyond} cannot be expressed, as a decay must end within the {steps:,} steps."
        if beyond and not isinstance(share, dict):  # nothing would be left to choose between
            share = one_of([1] if share is None else [share, 1])
            why += " A decay over all of them is tried instead."
        if beyond:
            draft.lose(counted.at, f"{why} --set steps=N gives it more.", counted.name)
        settings["exploration_fraction"] = counted._replace(value=share)


def _as_share(length: Any, steps: float) -> tuple[Any, str]:
    """The part of `length` that is within `steps`, as a share of them, and the rest in words."""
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


def _look_alikes(draft: Draft, settings: Settings) -> None:
    """Names that scripts give to something else too, which their values tell."""
    length, rate = settings.get("n_steps"), settings.get("learning_rate")
    if length and min(ends_of(length.value), default=0) > MAX_RETURN_STEPS:
        why = "is too long for a return, so it is the length of a rollout or of the training."
        draft.lose(length.at, why, settings.pop("n_steps").name)
    if rate and "step_size" in spelt(rate.name) and min(ends_of(rate.value), default=0) >= 1:
        why = "is too large for a learning rate, so it is the period of a schedule."
        draft.lose(rate.at, why, settings.pop("learning_rate").name)


def ends_of(value: Any) -> list[float]:
    """The numbers in a choice, or at the ends of a range."""
    if isinstance(value, dict):
        return [end for key, inner in value.items() if key != "step" for end in ends_of(inner)]
    if isinstance(value, list):
        return [end for inner in value for end in ends_of(inner)]
    return [value] if is_number(value) else []
