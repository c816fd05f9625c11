"""Converts a W&B sweep to a study."""

import re
from typing import Any

from trainables.algorithms import ALGORITHMS
from trainables.common.settings import KeyPath
from tuner.exchange.common import algorithms, environments
from tuner.exchange.common.draft import Draft
from tuner.exchange.common.literals import is_number
from tuner.exchange.common.notes import printable
from tuner.exchange.sweep.distributions import ends_of, options_of
from tuner.exchange.sweep.names import snake_case
from tuner.exchange.sweep.params import convert_params
from tuner.exchange.sweep.rewrites import rewrite
from tuner.exchange.sweep.search import convert_search
from tuner.exchange.sweep.settings import Setting, Settings, command_words, gather_settings
from tuner.space import space

DEFAULT_STEPS = 100_000
SB3_PATTERN = re.compile(r"rl.?zoo|baselines3|(?<![a-z])sb3", re.IGNORECASE)
Hints = list[tuple[KeyPath, str]]


def convert_sweep(draft: Draft) -> None:
    if not isinstance(draft.source.data["parameters"], dict):
        raise draft.error(("parameters",), "parameters must be a mapping, with one for each key.")
    draft.origin = "the W&B sweep"
    settings, hints = gather_settings(draft), _hints(draft)
    written = (*(note.key for note in draft.dropped), *(one.name for one in settings.values()))
    keys = {snake_case(name.rpartition(".")[2]) for name in written} | settings.keys()
    _convert_env(draft, settings, hints)
    convert_steps(draft, settings.pop("steps", None))
    if "seed" in settings:
        convert_seeds(draft, settings.pop("seed"))
    at = settings["algorithm"].at if "algorithm" in settings else ()
    names = _convert_algorithms(draft, settings, hints, algorithms.ON_POLICY & keys)
    draft.put("algorithm", names[0], at)
    for key in list(settings):
        if all(whys := [algorithms.other_meaning(key, name, keys) for name in names]):
            draft.drop(settings[key].at, str(whys[0]), settings.pop(key).name)
    convert_search(draft)
    runs_sb3 = any(SB3_PATTERN.search(text) for _, text in (*hints, *command_words(draft)))
    rewrite(draft, settings, names, runs_sb3)
    if not draft.searched.keys() & convert_params(draft, settings, names):
        _refuse_if_nothing_is_searched(draft)
    draft.note((), "those not in the sweep get a study's defaults, not the script's.", "params")


def _refuse_if_nothing_is_searched(draft: Draft) -> None:
    dropped = [f"  {note}" for note in draft.dropped if note.key in draft.searched.values()]
    left = (space.parse(draft.study[key], (key,), []) for key in ("algorithm", "env"))
    if dropped and "params" not in draft.request.keys and not any(map(space.is_searched, left)):
        fix = "Rename its keys, or give a range, as in --set 'params.gamma={uniform: [0.9, 1]}'."
        lines = [f"nothing that the sweep searches carries over. {fix}", *map(printable, dropped)]
        raise draft.error(("parameters",), "\n".join(lines))


def _hints(draft: Draft) -> Hints:
    """Names that may show what is trained, the most reliable first."""
    data = draft.source.data
    hints: Hints = [(("program",), str(data["program"]))] if "program" in data else []
    hints += [(at, word) for at, word in command_words(draft) if word.endswith(".py")]
    hints += [((key,), str(data[key])) for key in ("name", "project", "description") if key in data]
    return [*hints, ((), draft.source.path.name)]


def _convert_env(draft: Draft, settings: Settings, hints: Hints) -> None:
    given = settings.pop("env", None)
    at: KeyPath = ()
    names: list[Any]
    if draft.request.env:
        names = [draft.request.env]
        if given and options_of(given.value) != names:
            draft.drop(given.at, f"is overridden by {draft.request.env}.", given.name)
    elif given and all(isinstance(name, str) for name in options_of(given.value)):
        names, at = options_of(given.value), given.at
    elif name := environments.find_in_names(text for _, text in hints):
        names = [name]
        draft.note((), f"is {name}, inferred from the sweep's names. --env sets it.", "env")
    else:
        raise draft.error((), "names no environment. Give one, as in --env CartPole-v1.")
    ids = [environments.resolve_id(name, draft, at) for name in names]
    draft.put("env.id", ids[0], at)
    for key in [key for key in settings if key.startswith("env.")]:
        _, place, value = settings.pop(key)
        draft.put(key, value, place)
    if len(ids) > 1:
        draft.put("env", [draft.study["env"] | {"id": one} for one in ids], at)
        message = "each trial trains on all of them, as a choice would let the easiest win."
        draft.note(at, message, "env")


def convert_steps(draft: Draft, given: Setting | None) -> None:
    counts = ends_of(given.value) if given else []
    if draft.request.steps is not None:
        draft.put("steps", draft.request.steps)
    elif given and counts:
        most = max(counts)
        draft.put("steps", int(most) if abs(most) < 1e15 else most, given.at)
        if not is_number(given.value):
            draft.note(given.at, "steps cannot be searched, so its maximum is used.", given.name)
    else:
        if given:
            draft.drop(given.at, "is not a number.", given.name)
        draft.put("steps", DEFAULT_STEPS)
        message = f"none are given, so they are {DEFAULT_STEPS:,}. --set steps=N changes them."
        draft.note((), message, "steps")


def convert_seeds(draft: Draft, given: Setting) -> None:
    seeds = options_of(given.value)
    if not all(type(seed) is int and seed >= 0 for seed in seeds):
        draft.drop(given.at, "a seed is never searched: each trial gets its own.", given.name)
    elif len(seeds) == 1:
        draft.put("seed", seeds[0], given.at)
    else:
        draft.put("seeds", len(seeds), given.at)
        message = f"became seeds: {len(seeds)}, so a trial's score is their mean."
        draft.note(given.at, message, given.name)


def _convert_algorithms(
    draft: Draft, settings: Settings, hints: Hints, more_keys: set[str]
) -> list[str]:
    given, keys = settings.pop("algorithm", None), {*settings, *more_keys}
    options = options_of(given.value) if given else []
    named = {str(one): algorithms.find_in_name(str(one)) for one in options}
    if given is None or draft.request.algorithm:
        name = algorithms.choose(draft, hints, keys)
        if given and list(named.values()) != [name]:
            draft.drop(given.at, f"is overridden by {name}.", given.name)
        return [name]
    supported = {text: name for text, name in named.items() if name in ALGORITHMS}
    if others := [text for text in named if text not in supported]:
        draft.drop(given.at, f"{', '.join(others)} is not supported.", given.name)
    if not supported:
        return [algorithms.choose(draft, [*((given.at, text) for text in named), *hints], keys)]
    variants = [algorithms.dqn_options_in(text) for text in named if named[text] == "dqn"]
    for switch in sorted(set().union(*variants)):
        always = all(switch in variant for variant in variants)
        settings.setdefault(switch, given._replace(value=always or {"choice": [False, True]}))
    return list(dict.fromkeys(map(str, supported.values())))
