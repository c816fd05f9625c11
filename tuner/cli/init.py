"""`tuner init`"""

import ast
import os
import re
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from tuner.app.outputs import write_output
from tuner.cli import common
from tuner.core import words
from tuner.core.errors import InputError

if TYPE_CHECKING:
    from trainables.common.data import Spaces
    from trainables.envs.config import EnvConfig
    from tuner.study.file.document import Document

SCHEMA = "study.schema.json"


def init(
    env: Annotated[
        str, typer.Option(help="A Gymnasium id, module:attribute or file.py:attribute.")
    ],
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="FILE", help="By default, named after ENV."),
    ] = None,
    algorithm: Annotated[str | None, typer.Option(help="By default, dqn or sac.")] = None,
    overrides: common.Overrides = None,
    as_json: common.AsJson = False,
) -> None:
    """Write a commented study for an environment, with a fitting algorithm and ranges."""
    answer = common.reserve_stdout(as_json)
    from trainables.algorithms import ALGORITHMS
    from trainables.common.settings import suggest
    from trainables.training.diagnostics.faults import Requirements
    from trainables.training.dry_run import find_faults
    from trainables.training.probe import describe
    from tuner.study.file.starter import commented, starter
    from tuner.study.load import study_of

    if algorithm and (algorithm := algorithm.lower()) not in ALGORITHMS:
        raise InputError(f"--algorithm: unknown '{algorithm}'. {suggest(algorithm, ALGORITHMS)}")
    name, home = _named(env)
    path = output or Path(f"{_stem(name)}.yaml")
    folders = [*home, path.resolve().parent, Path.cwd()]
    given, spaces = _built(_document(path, {"env": name}, overrides), folders)
    large = any(finding.kind == "large" for finding in find_faults(given, Requirements()))
    data = starter(given, spaces, algorithm, large)
    data["env"] = {"id": name} | data["env"] if data["env"] else name
    document = _document(path, data, overrides)
    loaded = study_of(document, folders)
    if elsewhere := [one for one in loaded.code_folders if one != path.resolve().parent]:
        data["import_path"] = [os.path.relpath(one, path.resolve().parent) for one in elsewhere]
    about = f"{name} has {describe(loaded.extremes[0].spaces)}."
    editor = [f"yaml-language-server: $schema={SCHEMA}"] * path.with_name(SCHEMA).exists()
    write_output(path, commented(data, [*editor, about]), new=True)
    config = loaded.common
    print(f"{about}\nWrote {path}, which tunes {config.algorithm} over {config.steps:,} steps.")
    print(f"Next: {words.command('plan', path)}")
    answer({"file": str(path), "study": data})


def _named(env: str) -> tuple[str, list[Path]]:
    """For `sims/arm.py:Arm`, the name `arm:Arm` and the folder to find it in.

    A file with relative imports is named with its package, as `sims.arm:Arm`.
    """
    if env.endswith(".py"):
        raise InputError(f"--env {env}: name the class or function too, as in {env}:MyEnv.")
    file, _, attribute = env.rpartition(":")
    if not file.endswith(".py"):
        return env, []
    if not (path := Path(file).expanduser()).is_file():
        raise InputError(f"--env {env}: there is no {file}. Correct the path.")
    path, levels = path.resolve(), _relative_levels(path)
    home = path.parents[min(levels, len(path.parents) - 1)]
    while levels and (home / "__init__.py").exists() and home != home.parent:
        home = home.parent
    module = ".".join(path.relative_to(home).with_suffix("").parts).removesuffix(".__init__")
    return f"{module}:{attribute}", [home]


def _relative_levels(path: Path) -> int:
    """How many packages a file needs around it."""
    try:
        nodes = ast.walk(ast.parse(path.read_bytes()))
    except (SyntaxError, ValueError, OSError):  # importing it tells of that
        return 0
    return max((node.level for node in nodes if isinstance(node, ast.ImportFrom)), default=0)


def _stem(env: str) -> str:
    last = re.sub(r"(NoFrameskip)?-v\d+$", "", re.split("[:/]", env)[-1])
    return re.sub(r"\W+", "_", last).strip("_").lower() or "study"


def _document(path: Path, data: dict[str, Any], overrides: list[str] | None) -> "Document":
    from tuner.study.file.document import overridden

    document = overridden(path, data, overrides or ())
    document.places.update({(): "tuner init", ("env",): "--env"})
    return document


def _built(document: "Document", folders: list[Path]) -> tuple["EnvConfig", "Spaces"]:
    from pydantic import ValidationError

    from trainables.common.code_paths import set_import_paths
    from trainables.common.settings import SettingError
    from trainables.envs.config import EnvConfig
    from trainables.training.probe import resolved_env, spaces_of
    from tuner.space import space
    from tuner.study.file.problems import problems_of

    set_import_paths(folders)
    try:
        env = EnvConfig.model_validate(
            space.realise(space.parse(document.data["env"], ("env",), []), {})
        )
        return resolved_env(env), spaces_of(env)
    except ValidationError as error:
        raise document.error(
            SettingError(("env", *p.path), p.message) for p in problems_of(error)
        ) from None
    except SettingError as error:
        raise document.error([error]) from None
