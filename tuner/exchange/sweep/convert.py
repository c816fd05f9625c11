"""A W&B sweep as a study."""

import re
from typing import Any

from trainables.algorithms import ALGORITHMS
from trainables.common.settings import KeyPath
from tuner.exchange.common import algorithms, environments
from tuner.exchange.common.draft import Draft
from tuner.exchange.common.literals import is_number
from tuner.exchange.common.notes import printable
from tuner.exchange.sweep.aliases import spelt
from tuner.exchange.sweep.distributions import options_of
from tuner.exchange.sweep.params import Settings, carry_params, ends_of
from tuner.exchange.sweep.search import carry_search
from tuner.exchange.sweep.settings import Setting, command_words, gather
from tuner.exchange.sweep.target_updates import carry_targets
from tuner.space import space

USUAL_STEPS = 100_000
OF_SB3 = re.compile(r"rl.?zoo|baselines3|(?<![a-z])sb3", re.IGNORECASE)
Hints = list[tuple[KeyPath, str]]


def convert_sweep(draft: Draft) -> None:
    if not isinstance(draft.source.data["parameters"], dict):
        raise draft.refusal(("parameters",), "parameters must be a mapping, with one for each key.")
    draft.origin = "the W&B sweep"
    settings, hints = gather(draft), _hints(draft)
    on_policy = algorithms.ON_POLICY & {spelt(note.key.rpartition(".")[2]) for note in draft.lost}
    _carry_env(draft, settings, hints)
    _carry_steps(draft, settings.pop("steps", None))
    _carry_seeds(draft, settings.pop("seed", None))
    at = settings["algorithm"].at if "algorithm" in settings else ()
    names = _algorithms(draft, settings, hints, on_policy)
    draft.put("algorithm", names[0], at)
    if on_policy and (rollout := settings.pop("n_steps", None)):
        why = "is the length of a rollout there, and of a return here."
        draft.lose(rollout.at, why, rollout.name)
    carry_search(draft)
    runs_sb3 = any(OF_SB3.search(text) for _, text in (*hints, *command_words(draft)))
    carry_targets(draft, settings, names, runs_sb3)
    if not draft.searched.keys() & carry_params(draft, settings, names):
        _refuse_if_nothing_is_searched(draft)
    draft.note((), "those that the sweep leaves out have our defaults, not its script's.", "params")


def _refuse_if_nothing_is_searched(draft: Draft) -> None:
    lost = [f"  {note}" for note in draft.lost if note.key in draft.searched.values()]
    left = (space.parse(draft.study[key], (key,), []) for key in ("algorithm", "env"))
    if lost and "params" not in draft.asked.keys and not any(map(space.is_searched, left)):
        mend = "Rename its keys, or give a range, as in --set 'params.gamma={uniform: [0.9, 1]}'."
        lines = [f"nothing that the sweep searches carries over. {mend}", *map(printable, lost)]
        raise draft.refusal(("parameters",), "\n".join(lines))


def _hints(draft: Draft) -> Hints:
    """Names that may tell what is trained, the surest first."""
    data = draft.source.data
    hints: Hints = [(("program",), str(data["program"]))] if "program" in data else []
    hints += [(at, word) for at, word in command_words(draft) if word.endswith(".py")]
    hints += [((key,), str(data[key])) for key in ("name", "project", "description") if key in data]
    return [*hints, ((), draft.source.path.name)]


def _carry_env(draft: Draft, settings: Settings, hints: Hints) -> None:
    given = settings.pop("env", None)
    at: KeyPath = ()
    names: list[Any]
    if draft.asked.env:
        names = [draft.asked.env]
        if given and options_of(given.value) != names:
            draft.lose(given.at, f"gives way to {draft.asked.env}.", given.name)
    elif given and all(isinstance(name, str) for name in options_of(given.value)):
        names, at = options_of(given.value), given.at
    elif name := environments.mentioned(text for _, text in hints):
        names = [name]
        draft.note((), f"is {name}, going by the sweep's names. --env changes it.", "env")
    else:
        raise draft.refusal(
            (), "the sweep names no environment. Give one, as in --env CartPole-v1."
        )
    ids = [environments.usable(name, draft, at) for name in names]
    draft.put("env.id", ids[0], at)
    for key in [key for key in settings if key.startswith("env.")]:
        _, place, value = settings.pop(key)
        draft.put(key, value, place)
    if len(ids) > 1:
        draft.put("env", [draft.study["env"] | {"id": one} for one in ids], at)
        message = "each trial trains on all of them, as a choice would let the easiest win."
        draft.note(at, message, "env")


def _carry_steps(draft: Draft, given: Setting | None) -> None:
    counts = ends_of(given.value) if given else []
    if draft.asked.steps is not None:
        draft.put("steps", draft.asked.steps)
    elif given and counts:
        most = max(counts)
        draft.put("steps", int(most) if abs(most) < 1e15 else most, given.at)
        if not is_number(given.value):
            draft.note(given.at, "steps cannot be searched, so they are its most.", given.name)
    else:
        if given:
            draft.lose(given.at, "is no number.", given.name)
        draft.put("steps", USUAL_STEPS)
        message = f"none are given, so they are {USUAL_STEPS:,}. --set steps=N changes them."
        draft.note((), message, "steps")


def _carry_seeds(draft: Draft, given: Setting | None) -> None:
    if given is None:
        return
    seeds = options_of(given.value)
    if not all(type(seed) is int and seed >= 0 for seed in seeds):
        draft.lose(given.at, "a seed is never searched: each trial gets its own.", given.name)
    elif len(seeds) == 1:
        draft.put("seed", seeds[0], given.at)
    else:
        draft.put("seeds", len(seeds), given.at)
        message = f"became seeds: {len(seeds)}, so that a trial is their mean and no luck is tuned."
        draft.note(given.at, message, given.name)


def _algorithms(draft: Draft, settings: Settings, hints: Hints, more: set[str]) -> list[str]:
    given = settings.pop("algorithm", None)
    if given is None or draft.asked.algorithm:
        name = algorithms.choose(draft, hints, {*settings, *more})
        if given and [algorithms.named_in(str(one)) for one in options_of(given.value)] != [name]:
            draft.lose(given.at, f"gives way to {name}.", given.name)
        return [name]
    named = {str(one): algorithms.named_in(str(one)) for one in options_of(given.value)}
    ours = {text: name for text, name in named.items() if name in ALGORITHMS}
    if others := [text for text in named if text not in ours]:
        draft.lose(given.at, f"{', '.join(others)} cannot be trained here.", given.name)
    if not ours:
        first: Hints = [(given.at, text) for text in named]
        return [algorithms.choose(draft, first + hints, {*settings, *more})]
    variants = [algorithms.switches_in(text) for text, name in ours.items() if name == "dqn"]
    for switch in sorted(set().union(*variants)):
        always = all(switch in variant for variant in variants)
        settings.setdefault(switch, given._replace(value=always or {"choice": [False, True]}))
    return list(dict.fromkeys(map(str, ours.values())))
