"""A sweep's hyperparameters as `params`, those too that scripts spell in another way."""

from collections.abc import Callable
from itertools import product
from typing import Any

from trainables.algorithms import ALGORITHMS
from tuner.exchange.draft import Draft
from tuner.exchange.legal import legal
from tuner.exchange.literals import is_number
from tuner.exchange.sweep_distributions import Unusable, one_of, options_of
from tuner.exchange.sweep_settings import Setting

Settings = dict[str, Setting]
MOST_LAYERS = 16
SPELT_OTHERWISE = {
    "mse": "squared",
    "smooth_l1": "huber",
    "small": [64, 64],  # these three as in RL Zoo's own search
    "medium": [256, 256],
    "big": [400, 300],
}


def carry_params(draft: Draft, settings: Settings, algorithms: list[str]) -> None:
    """A key that only some of the `algorithms` have goes to those alone."""
    for rewrite in (_layers, _temperature, _switches, _priorities, _exploration, _targets):
        rewrite(draft, settings)
    own: dict[str, dict[str, Any]] = {name: {} for name in algorithms}
    for key, (name, at, value) in sorted(settings.items(), key=lambda item: _order(draft, item[1])):
        section = key.partition(".")[0]
        owners = [one for one in algorithms if section in ALGORITHMS[one].params_type.model_fields]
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
    options = [{"name": name, "params": params} if params else name for name, params in own.items()]
    draft.study["algorithm"] = one_of(options)


def _order(draft: Draft, setting: Setting) -> int:
    return int(draft.place(setting.at).rpartition(":")[2])


def _each(setting: Setting, change: Callable[[Any], Any]) -> Setting:
    return setting._replace(value=one_of(map(change, options_of(setting.value))))


def _layers(draft: Draft, settings: Settings) -> None:
    for key in settings.keys() & {"net_arch", "loss"}:
        settings[key] = _each(settings[key], _respelt)
    given = settings.get("net_arch")
    if given and all(map(is_number, options_of(given.value))):
        counts = max(options_of(given.value)) < MOST_LAYERS  # as in `hidden_layers: 2`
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
        case {"int": [low, high]} if 0 <= low <= high <= MOST_LAYERS:
            return list(range(low, high + 1, depth.get("step", 1)))
    counts = options_of(depth)
    return counts if all(type(one) is int and 0 <= one <= MOST_LAYERS for one in counts) else []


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
    decay = settings.get("exploration_decay")
    if decay and min(ends_of(decay.value), default=0) > 1:
        why = "is no factor, and scripts count it in many ways. Set params.exploration_fraction."
        draft.lose(decay.at, why, settings.pop("exploration_decay").name)
    elif decay and "exploration_schedule" not in settings:
        settings["exploration_schedule"] = decay._replace(value="multiplicative")
        draft.note(decay.at, "multiplies epsilon after each episode, not each step.", decay.name)
    counted, steps = settings.get("exploration_steps"), draft.study["steps"]
    if counted and "exploration_fraction" not in settings and is_number(steps) and steps > 0:
        match settings.pop("exploration_steps").value:
            case {"int": ends} | {"uniform": ends}:
                share: Any = {"uniform": [min(end / steps, 1) for end in ends]}
            case {"logint": ends} | {"loguniform": ends}:
                share = {"loguniform": [min(end / steps, 1) for end in ends]}
            case value:
                share = one_of(min(n / steps, 1) if is_number(n) else n for n in options_of(value))
        settings["exploration_fraction"] = counted._replace(value=share)


def _targets(draft: Draft, settings: Settings) -> None:
    if "polyak" in settings and "tau" not in settings:
        polyak = settings["tau"] = settings.pop("polyak")
        if min(ends_of(polyak.value), default=0) > 0.5:  # the share that stays, as in Spinning Up
            settings["tau"] = _each(polyak, _complement)
    tau = settings.get("tau")
    seldom = draft.study["algorithm"] == "dqn" and "target_update_interval" not in settings
    if tau and seldom and max(ends_of(tau.value), default=1) < 1:
        message = (
            "moves DQN's target once in 10,000 steps, as in Stable-Baselines3. If the script "
            "moves it at every step, add --set params.target_update_interval=1."
        )
        draft.note(tau.at, message, tau.name)


def _complement(value: Any) -> Any:
    return round(1 - value, 12) if is_number(value) else {"one_minus": value}


def ends_of(value: Any) -> list[float]:
    """The numbers in a choice, or at the ends of a range."""
    if isinstance(value, dict):
        return [end for key, inner in value.items() if key != "step" for end in ends_of(inner)]
    if isinstance(value, list):
        return [end for inner in value for end in ends_of(inner)]
    return [value] if is_number(value) else []
