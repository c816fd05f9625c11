"""Gathers a sweep's settings, from `parameters` and from `command`, under the study's names."""

import json
import re
import shlex
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

from trainables.common.settings import KeyPath, SettingError, listed
from tuner.exchange.common.draft import Draft
from tuner.exchange.common.literals import from_python
from tuner.exchange.common.notes import no_counterpart
from tuner.exchange.sweep import names
from tuner.exchange.sweep.distributions import Unusable, convert_parameter

DISTRIBUTION_KEYS = {"value", "values", "distribution", "min", "max"}
SHORT_OPTIONS = {"-n": "n_timesteps"}  # these and the next are RL Zoo's
SECTION_OPTIONS = {
    "--hyperparams": "",
    "-params": "",
    "--env-kwargs": "env_kwargs.",
    "--eval-env-kwargs": "eval_env_kwargs.",
}


class Setting(NamedTuple):
    name: str
    """The name in the sweep."""
    at: KeyPath
    value: Any


Settings = dict[str, Setting]


def gather_settings(draft: Draft) -> Settings:
    """Settings that a study has no key for are noted as dropped."""
    given = [
        *_parameters(draft.source.data["parameters"], ("parameters",)),
        *command_settings(draft),
    ]
    settings: Settings = {}
    shared = names.shared_prefix(one.name for one in given)
    draft.searched = {at: name for name, at, spec in given if _is_searched(spec)}
    for (name, at, _), value in converted(draft, sorted(given, key=_precedence)):
        key = names.key_of(name, shared)
        if key is None:
            draft.drop(at, _why_dropped(name), name)
        elif key in settings:
            draft.drop(at, f"would be {key}, which {settings[key].name} already is.", name)
        else:
            settings[key] = Setting(name, at, value)
            if (
                key.partition(".")[0] in names.RUN_KEYS
                and (found := names.meaning(name))
                and found.prefix
            ):
                draft.renamed(name, key)
    return settings


def converted(
    draft: Draft, given: Iterable[Setting], is_kept: Callable[[Any], bool] = lambda _: False
) -> Iterator[tuple[Setting, Any]]:
    """Each usable setting with its value in a study. The draft is told of the others.

    One that a study cannot express comes with None, if its value in the sweep `is_kept`.
    """
    for setting in given:
        name, at, spec = setting
        try:
            value, remark = convert_parameter(spec, at)
        except SettingError as problem:
            draft.problems.append(problem)
        except Unusable as cause:
            if is_kept(spec):
                yield setting, None
            else:
                draft.drop(at, str(cause), name)
        else:
            if remark:
                draft.note(at, remark, name)
            yield setting, value


def _precedence(given: Setting) -> tuple[bool, int]:
    found = names.meaning(given.name)
    return given.at[0] == "command", len(found.prefix) if found else 0


def _is_searched(spec: Any) -> bool:
    if not isinstance(spec, dict) or "value" in spec:
        return False
    return "values" not in spec or len(listed(spec["values"])) > 1


def _why_dropped(name: str) -> str:
    if re.search("episodes|epochs", name, re.IGNORECASE):
        return "training is measured in steps here."
    if found := names.meaning(name):
        return f"is not read as {found.key}, as '{'_'.join(found.prefix)}' may change its meaning."
    return no_counterpart(names.snake_case(name), names.PARAM_NAMES)


def _parameters(section: dict[str, Any], at: KeyPath, prefix: str = "") -> Iterator[Setting]:
    for key, spec in section.items():
        name, here = prefix + key, (*at, key)
        if not isinstance(spec, dict):
            yield Setting(name, here, spec)
        elif isinstance(spec.get("parameters"), dict):
            yield from _parameters(spec["parameters"], (*here, "parameters"), f"{name}.")
        elif not names.key_of(name) and (inner := _split_dict_values(spec)):
            yield from _parameters(inner, here, f"{name}.")
        elif spec and all(isinstance(spec[k], dict) and k not in DISTRIBUTION_KEYS for k in spec):
            yield from _parameters(spec, here, f"{name}.")
        else:
            yield Setting(name, here, spec)


def _split_dict_values(spec: dict[str, Any]) -> dict[str, Any] | None:
    """A parameter for each key of values such as `"dict(net_arch=[64])"`, if only one varies."""
    given = listed(spec.get("values") or [spec.get("value")])
    # Through JSON, which turns `Code` such as `nn.ReLU` into plain text.
    options = [json.loads(json.dumps(from_python(o))) if isinstance(o, str) else o for o in given]
    if not all(isinstance(one, dict) and one.keys() == options[0].keys() for one in options):
        return None
    varying = [key for key, first in options[0].items() if any(o[key] != first for o in options)]
    if len(varying) > 1:
        return None
    fixed = {key: {"value": value} for key, value in options[0].items()}
    return fixed | {key: {"values": [one[key] for one in options]} for key in varying}


def command_words(draft: Draft) -> list[tuple[KeyPath, str]]:
    words: list[tuple[KeyPath, str]] = []
    for index, item in enumerate(listed(draft.source.data.get("command") or [])):
        try:
            parts = shlex.split(str(item))
        except ValueError:
            parts = str(item).split()
        words += [(("command", index), part) for part in parts]
    return words


def command_settings(draft: Draft) -> Iterator[Setting]:
    """`--key value`, `--key=value`, `--switch`, Hydra's `key=value` and RL Zoo's `key:value`."""
    words, taken, section = command_words(draft), -1, ""
    for index, (at, word) in enumerate(words):
        following = words[index + 1][1] if index + 1 < len(words) else "--"
        word = f"--{SHORT_OPTIONS[word]}" if word in SHORT_OPTIONS else word
        if index == taken or "${" in word:
            continue
        section = "" if word.startswith("-") else section
        if joined := re.fullmatch(r"[-+]*([A-Za-z][\w.-]*)[=:](.+)", word):
            yield Setting(section + joined[1], at, joined[2])
        elif word in SECTION_OPTIONS:
            section = SECTION_OPTIONS[word]
        elif word.startswith("--") and re.match(r"--|-[a-z]|\$\{", following):
            negated = word.startswith("--no-")
            yield Setting(word.removeprefix("--no-").lstrip("-"), at, not negated)
        elif word.startswith("--"):
            taken = index + 1
            yield Setting(word[2:], at, following)
