"""Converts a W&B sweep to a study that runs the sweep's own program, with its own names."""

import json
import os
import re
import shlex
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from trainables.common import command_line
from trainables.common.settings import KeyPath, listed
from tuner.exchange.common.draft import Draft
from tuner.exchange.common.literals import holds_code
from tuner.exchange.sweep import names
from tuner.exchange.sweep.convert import convert_seeds, convert_steps
from tuner.exchange.sweep.distributions import convert_parameter, one_of
from tuner.exchange.sweep.search import convert_method, convert_stopping
from tuner.exchange.sweep.settings import Setting, command_settings, converted
from tuner.space import space

DEFAULT_COMMAND = ["${env}", "${interpreter}", "${program}", "${args}"]
ARGUMENTS = {
    "${args}": ["--%(name)s={%(key)s}"],
    "${args_no_boolean_flags}": ["--%(name)s={%(key)s}"],
    "${args_no_equals}": ["--%(name)s", "{%(key)s}"],
    "${args_no_hyphens}": ["%(name)s={%(key)s}"],
    "${args_append_hydra}": ["+%(name)s={%(key)s}"],
    "${args_override_hydra}": ["++%(name)s={%(key)s}"],
}
AS_JSON = "${args_json}"
LABEL = r"\b%s\W{0,2}[=: ] *"  # as in step=5, step: 5 and 'step': 5


def convert_keeping_program(draft: Draft, home: Path) -> None:
    """`home` is the folder that the study file will be in."""
    data = draft.source.data
    if not isinstance(data["parameters"], dict):
        raise draft.error(("parameters",), "parameters must be a mapping, with one for each key.")
    draft.origin = "the W&B sweep"
    words = [str(word) for word in listed(data.get("command") or DEFAULT_COMMAND)]
    if "${program}" in words and not data.get("program"):
        raise draft.error((), "names no program to keep. Add one, as in program: train.py.")
    if not {*ARGUMENTS, AS_JSON}.intersection(words):
        fix = "Add ${args} to it, and have the program read its arguments."
        raise draft.error(("command",), f"gives the program no arguments to tune. {fix}")
    keys, own = _convert_parameters(draft, json.dumps if AS_JSON in words else str)
    fixed = (one for one in command_settings(draft) if names.key_of(one.name) == "steps")
    steps = own.get("steps") or next((o._replace(value=_count(o.value)) for o in fixed), None)
    convert_steps(draft, steps)
    if "seed" in own:
        convert_seeds(draft, own["seed"])
    arguments = [one for word in words for one in _arguments(draft, word, keys)]
    draft.put("command", " ".join(map(_quoted, arguments)), ("command",))
    if (folder := draft.source.folder) != home:
        draft.put("import_path", os.path.relpath(folder, home))
    _convert_metric(draft, data.get("metric"))
    convert_method(draft)
    convert_stopping(draft, data.get("early_terminate"))
    message = "the program gets its values as arguments only. No agent fills in wandb.config."
    draft.note((), message, "command")


def _convert_parameters(draft: Draft, as_text: Any) -> tuple[dict[str, str], dict[str, Setting]]:
    """Returns each name's placeholder, and the parameters that the tuner sets in their place."""
    keys, own, params = dict[str, str](), dict[str, Setting](), draft.study.setdefault("params", {})
    given = _parameters(draft.source.data["parameters"], ("parameters",))
    for (name, at, spec), value in converted(draft, given, _is_passed_as_written):
        if (key := names.key_of(name)) in ("steps", "seed") and key not in own:
            keys[name], own[key] = key, Setting(name, at, value)
            continue
        is_free = re.fullmatch(command_line.KEY, name) and name not in command_line.RESERVED
        keys[name] = key = name if is_free else "_" + re.sub(r"\W", "_", name)
        options = [_as_passed(option, as_text) for option in _options(spec)]
        params[key] = one_of(options) if options else value
        draft.places["params", key] = draft.place(at)
    return keys, own


def _parameters(section: dict[str, Any], at: KeyPath, prefix: str = "") -> Iterator[Setting]:
    for key, spec in section.items():
        if isinstance(spec, dict) and isinstance(spec.get("parameters"), dict):
            yield from _parameters(spec["parameters"], (*at, key, "parameters"), f"{prefix}{key}.")
        else:
            yield Setting(prefix + key, (*at, key), spec)


def _options(spec: Any) -> list[Any]:
    """The values as they are written, or none for a range."""
    if not isinstance(spec, dict):
        return [spec]
    return [spec["value"]] if "value" in spec else spec.get("values") or []


def _is_passed_as_written(spec: Any) -> bool:
    return not holds_code(spec) and bool(_options(spec))


def _as_passed(value: Any, as_text: Any) -> Any:
    """W&B's agent gives a list or a mapping as one argument, in Python's spelling or JSON's."""
    is_kept = type(value) in (int, float) or (as_text is str and not isinstance(value, list | dict))
    return value if is_kept else as_text(value)


def _count(text: Any) -> Any:
    return convert_parameter(text, ())[0]


def _arguments(draft: Draft, word: str, keys: dict[str, str]) -> Iterator[str]:
    if word == AS_JSON:
        yield (
            "{{" + ", ".join(f"{_literal(json.dumps(n))}: {{{k}}}" for n, k in keys.items()) + "}}"
        )
    elif word in ARGUMENTS:
        for name, key in keys.items():
            tree = space.parse(draft.study["params"].get(key), ("params", key), [])
            options = tree.options if isinstance(tree, space.Choice) else [tree]
            is_switch = word == "${args_no_boolean_flags}" and {*map(type, options)} == {bool}
            forms = ["{%(key)s?--%(name)s}"] if is_switch else ARGUMENTS[word]
            yield from (form % {"name": _literal(name), "key": key} for form in forms)
    elif word != "${env}":
        program = str(draft.source.data.get("program"))
        text = word.replace("${interpreter}", "python").replace("${program}", program)
        parts = enumerate(re.split(r"\$\{envvar:(\w+)\}", text))
        yield "".join(f"${{{part}}}" if at % 2 else _literal(part) for at, part in parts)


def _literal(text: str) -> str:
    return text.replace("{", "{{").replace("}", "}}")


def _quoted(argument: str) -> str:
    return argument if re.fullmatch(r"""[^\s'"\\]+""", argument) else shlex.quote(argument)


def _convert_metric(draft: Draft, given: Any) -> None:
    metric = given if isinstance(given, dict) else {"name": given}
    # W&B minimises by default, but a random or grid sweep that stops no run ignores the goal.
    data = draft.source.data
    uses_goal = str(data.get("method", "bayes")).lower() == "bayes" or data.get("early_terminate")
    if given and str(metric.get("goal") or "min" * bool(uses_goal)).lower().startswith("min"):
        draft.put("objective", {"mode": "min"}, ("metric",))
        if "goal" not in metric:
            draft.note(("metric",), "has no goal, so it is minimised, as in W&B.")
    if "read" in draft.request.keys:
        return
    if not metric.get("name"):
        fix = "Give it, as in --set 'read.pattern=step (?P<step>\\d+) score (?P<score>\\S+)'."
        raise draft.error((), f"names no metric, so nothing says what to read. {fix}")
    name = re.escape(str(metric["name"]).rpartition("/")[2])
    step, score = LABEL % r"\w*[sS]teps?", LABEL % name
    draft.put("read.pattern", rf"^(?=.*{step}(?P<step>\d\S*))(?=.*{score}(?P<score>\S+))")
    message = f"is a guess that the program prints its step and {metric['name']} on one line."
    draft.note((), f"{message} check tries it.", "read.pattern")
