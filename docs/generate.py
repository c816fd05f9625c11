"""Fills in the reference pages from the code. Run it with `make docs`.

A page marks a generated block with `<!-- generated: NAME -->` and `<!-- end -->`. BLOCKS[NAME]
returns its Markdown. Text outside the markers is written by hand.
"""

import inspect
import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from contextlib import chdir
from pathlib import Path
from typing import Any, Literal, get_args, get_origin

import msgspec
import typer
from pydantic import BaseModel
from pydantic_core import to_jsonable_python

import tuner
from trainables.algorithms import ALGORITHMS
from trainables.algorithms.optimiser import OPTIMISERS
from trainables.common.extras import EXTRAS
from trainables.envs.config import TaskConfig
from trainables.networks.bodies import BODIES
from tuner.cli import app
from tuner.report.documents import status_document, trial_document
from tuner.results import events
from tuner.results.reader import read_record
from tuner.schedule import SCHEDULERS
from tuner.search import SEARCHERS
from tuner.study.file.bundled import bundled_studies
from tuner.study.schema.descriptions import described_params, descriptions

DOCS = Path(__file__).parent
EXAMPLE_STUDY = DOCS.parent / "tests/data/format_2"
LONG_MAPPINGS = ("params", "searched", "config", "metrics")
BLOCK = re.compile(r"(<!-- generated: (\w+) -->\n).*?(<!-- end -->)", re.DOTALL)


def table(head: Iterable[str], rows: Iterable[Iterable[str]]) -> str:
    head = list(head)
    lines = [head, ["---"] * len(head), *rows]
    return "\n".join(f"| {' | '.join(c.replace('|', '&#124;') for c in row)} |" for row in lines)


def code_names(text: str) -> str:
    """Puts snake_case names and --flags of a plain-text description in backticks."""
    return re.sub(r"(?<![`\w-])(--[a-z-]+|[a-z]+_[\w.]*\w)(?![`\w])", r"`\1`", text)


def first_paragraph(documented: object) -> str:
    return " ".join((documented.__doc__ or "").split("\n\n")[0].split())


def default_of(model: type[BaseModel], key: str) -> str:
    """As a study file would spell it. A section with a name is shown as that name."""
    field = model.model_fields[key]
    if field.is_required():
        return "required"
    value = to_jsonable_python(field.default)
    if isinstance(value, dict):
        value = value.get("name")
    if value is None or value == []:
        return ""
    text = f"{value:g}" if isinstance(value, float) else json.dumps(value).strip('"')
    return f"`{text.replace('e-0', 'e-')}`"


def choices(annotation: Any) -> Iterator[str]:
    for argument in get_args(annotation):
        yield from [f"`{argument}`"] if get_origin(annotation) is Literal else choices(argument)


def description(texts: Mapping[str, str], model: type[BaseModel], key: str) -> str:
    names = list(choices(model.model_fields[key].annotation)) if key != "train_freq" else []
    return code_names(texts[key]) + (f" ({', '.join(names)})" if names else "")


def options_by_name(kinds: Mapping[str, type[BaseModel]], *shared: str) -> str:
    def options(model: type[BaseModel]) -> str:
        keys = [key for key in model.model_fields if key not in ("name", *shared)]
        defaults = {key: default_of(model, key) for key in keys}
        return ", ".join(f"`{k}` ({v})" if v else f"`{k}`" for k, v in defaults.items())

    rows = [(f"`{name}`", options(model)) for name, model in kinds.items()]
    return table(("name", "options and their defaults"), rows)


def spelling(option: Any) -> str:
    if option.param_type_name == "argument":
        return option.metavar or option.name.upper()
    value = "" if option.is_flag else f" {option.metavar or option.name.upper()}"
    return min(option.opts, key=len) + value


def option_row(option: Any) -> tuple[str, str]:
    default = f" Default: `{option.default}`." if option.default else ""
    return f"`{spelling(option)}`", code_names(option.help) + default


def commands() -> str:
    """Options that several commands share are explained once."""
    every = typer.main.get_command(app).commands
    for command in every.values():
        command.params = [one for one in command.params if not getattr(one, "hidden", False)]
    uses = Counter(option_row(one) for command in every.values() for one in command.params)
    shared = [row for row, count in uses.items() if count >= 3]
    sections = ["### Shared arguments", table(("argument", "meaning"), shared)]
    for name, command in every.items():
        usage = [spelling(one) if one.required else f"[{spelling(one)}]" for one in command.params]
        own = [row for row in map(option_row, command.params) if row not in shared]
        sections += [f"### {name}", f"`tuner {name} {' '.join(usage)}`", code_names(command.help)]
        if own:
            sections.append("\n".join(f"- {option}: {meaning}" for option, meaning in own))
    return "\n\n".join(sections)


def studies() -> str:
    def summary(path: Path) -> str:
        line = path.read_text().partition("\n")[0].removeprefix("# ")
        return line[: line.rindex(".") + 1]

    rows = [(f"`{name}`", summary(path)) for name, path in sorted(bundled_studies().items())]
    return table(("name", "study"), rows)


def extras() -> str:
    return table(("extra", "for"), [(f"`{k}`", code_names(v.purpose)) for k, v in EXTRAS.items()])


def study_keys() -> str:
    rows = [(f"`{key}`", *about) for key, about in descriptions()["study"].items()]
    return table(("key", "default", "meaning"), rows)


def env_keys() -> str:
    rows = [
        (
            f"`{key}`",
            default_of(TaskConfig, key),
            description(descriptions()["env"], TaskConfig, key),
        )
        for key in TaskConfig.model_fields
    ]
    return table(("key", "default", "meaning"), rows)


def params() -> str:
    """One table for each set of algorithms that share keys."""
    models = {name: learner.params_type for name, learner in ALGORITHMS.items()}

    def defaults(names: tuple[str, ...], key: str) -> str:
        by_value = defaultdict(list)
        for name in names:
            by_value[default_of(models[name], key)].append(name.upper())
        if len(by_value) == 1:
            return next(iter(by_value))
        return "; ".join(f"{', '.join(who)} {value or 'off'}" for value, who in by_value.items())

    groups = defaultdict(list)
    for key in descriptions()["params"]:
        by_meaning = defaultdict(list)
        for name in (name for name in models if key in models[name].model_fields):
            by_meaning[described_params(name)[key]].append(name)
        for names in by_meaning.values():
            groups[tuple(names)].append(key)
    sections = []
    for names, keys in sorted(groups.items(), key=lambda group: -len(group[0])):
        texts, model = described_params(names[0]), models[names[0]]
        rows = [(f"`{key}`", defaults(names, key), description(texts, model, key)) for key in keys]
        title = "All algorithms" if len(names) == len(models) else ", ".join(names).upper()
        sections += [f"### {title}", table(("key", "default", "meaning"), rows)]
    return "\n\n".join(sections)


def functions() -> str:
    sections = []
    for name in tuner.__all__:
        if inspect.isfunction(function := getattr(tuner, name)):
            parameters = inspect.signature(function).parameters.values()
            signature = inspect.Signature([p.replace(annotation=p.empty) for p in parameters])
            sections += [f"### {name}", f"`{name}{signature}`", inspect.getdoc(function)]
    return "\n\n".join(sections)


def shortened(value: Any, key: str = "") -> Any:
    """Keeps the first item of each list and long mapping, and three digits of each number."""
    if isinstance(value, dict):
        items = list(value.items())[: 1 if key in LONG_MAPPINGS else None]
        return {name: shortened(item, name) for name, item in items}
    if isinstance(value, list | tuple):
        return [shortened(item) for item in (value[:1] if key else value)]
    return float(f"{value:.3g}") if isinstance(value, float) else value


def example_documents() -> tuple[dict[str, Any], dict[str, Any]]:
    with chdir(EXAMPLE_STUDY.parent):
        record = read_record(Path(EXAMPLE_STUDY.name))
        status = status_document(record) | {"confirmation_runs": ["..."]}
        status["best"] |= {"confirmed": "..."}
        return status, trial_document(record, record.trials[0])


def json_block(document: dict[str, Any]) -> str:
    text = msgspec.json.format(json.dumps(shortened(document)), indent=2)
    text = re.sub(r"\[[^{}]*?\]", lambda found: "".join(found[0].split()), text)
    text = re.sub(r"\{\s*([^{}\n]*)\s*\}", r"{\1}", text)
    return f"```json\n{text}\n```"


def status_json() -> str:
    return json_block(example_documents()[0])


def show_json() -> str:
    status, trial = example_documents()
    return json_block({k: v for k, v in trial.items() if k not in status["trials"][0]})


def journal_events() -> str:
    def fields(kind: type[events.Event]) -> str:
        names = [field.encode_name for field in msgspec.structs.fields(kind)]
        return ", ".join(f"`{name}`" for name in names if name not in ("time", "seq"))

    rows = [(f"`{events.name_of(k)}`", fields(k), first_paragraph(k)) for k in events.KINDS]
    return f"The current format is {events.FORMAT}.\n\n" + table(
        ("event", "fields", "meaning"), rows
    )


BLOCKS = {
    "commands": commands,
    "studies": studies,
    "extras": extras,
    "study_keys": study_keys,
    "searchers": lambda: options_by_name(SEARCHERS),
    "schedulers": lambda: options_by_name(SCHEDULERS),
    "env_keys": env_keys,
    "params": params,
    "optimisers": lambda: options_by_name(OPTIMISERS),
    "families": lambda: options_by_name(BODIES, "first_width", "dropout", "layer_norm"),
    "functions": functions,
    "status_json": status_json,
    "show_json": show_json,
    "journal_events": journal_events,
}


def generated_pages() -> dict[Path, str]:
    """Each reference page, with the text that it should have."""
    return {
        page: BLOCK.sub(lambda m: f"{m[1]}\n{BLOCKS[m[2]]()}\n\n{m[3]}", page.read_text())
        for page in sorted(DOCS.glob("reference/*.md"))
    }


if __name__ == "__main__":
    for page, text in generated_pages().items():
        page.write_text(text)
