"""`init`: writes a commented study file for an environment."""

import ast
import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from trainables.algorithms import ALGORITHMS
from trainables.common.code_paths import set_import_paths
from trainables.common.data import Spaces
from trainables.common.settings import SettingError, suggest
from trainables.envs.config import EnvConfig
from trainables.training.diagnostics.env_info import env_info
from trainables.training.diagnostics.faults import Requirements
from trainables.training.dry_run import find_faults
from trainables.training.probe import describe
from tuner.app.callbacks import OnText
from tuner.app.outputs import write_output
from tuner.core.errors import InputError
from tuner.space import space
from tuner.study.file.document import Document, overridden
from tuner.study.file.problems import problems_of
from tuner.study.file.starter import commented, known_baseline, starter
from tuner.study.load import study_of

SCHEMA = "study.schema.json"


def init_study(
    env: str, output: Path | None, algorithm: str | None, overrides: Sequence[str], progress: OnText
) -> tuple[Path, dict[str, Any]]:
    """Returns the file and its study. `env` is an id, `module:attribute` or `file.py:attribute`."""
    if algorithm and (algorithm := algorithm.lower()) not in ALGORITHMS:
        raise InputError(f"--algorithm: unknown '{algorithm}'. {suggest(algorithm, ALGORITHMS)}")
    name, env_folders = _importable_name(env)
    stem = re.sub(r"(NoFrameskip)?-v\d+$", "", re.split("[:/]", name)[-1])
    path = output or Path((re.sub(r"\W+", "_", stem).strip("_").lower() or "study") + ".yaml")
    home = path.resolve().parent
    folders = [*env_folders, home, Path.cwd()]
    set_import_paths(folders)
    env_config, spaces = _probe_env(_document(path, {"env": name}, overrides))
    large = any(finding.kind == "large" for finding in find_faults(env_config, Requirements()))
    data = starter(env_config, spaces, algorithm, large)
    data["env"] = {"id": name} | data["env"] if data["env"] else name
    study = study_of(_document(path, data, overrides), folders)
    if "baseline" not in data and (baseline := known_baseline(study)):
        data["baseline"] = baseline
    if elsewhere := [folder for folder in study.code_folders if folder != home]:
        data["import_path"] = [os.path.relpath(folder, home) for folder in elsewhere]
    summary = f"{name} has {describe(study.extremes[0].spaces)}."
    editor = [f"yaml-language-server: $schema={SCHEMA}"] * path.with_name(SCHEMA).exists()
    write_output(path, commented(data, [*editor, summary]), new=True)
    config = study.common
    progress(
        f"{summary}\nWrote {path}, which tunes {config.algorithm} over {config.steps:,} steps."
    )
    return path, data


def _importable_name(env: str) -> tuple[str, list[Path]]:
    """Turns `sims/arm.py:Arm` into `arm:Arm` and the folder to import it from.

    A file with relative imports is named with its package, as `sims.arm:Arm`.
    """
    if env.endswith(".py"):
        raise InputError(f"--env {env}: name the class or function too, as in {env}:MyEnv.")
    file, _, attribute = env.rpartition(":")
    if not file.endswith(".py"):
        return env, []
    if not (path := Path(file).expanduser()).is_file():
        raise InputError(f"--env {env}: there is no {file}. Correct the path.")
    path, levels = path.resolve(), _relative_import_depth(path)
    root = path.parents[min(levels, len(path.parents) - 1)]
    while levels and (root / "__init__.py").exists() and root != root.parent:
        root = root.parent
    module = ".".join(path.relative_to(root).with_suffix("").parts).removesuffix(".__init__")
    return f"{module}:{attribute}", [root]


def _relative_import_depth(path: Path) -> int:
    try:
        nodes = ast.walk(ast.parse(path.read_bytes()))
    except (SyntaxError, ValueError, OSError):  # reported when the file is imported
        return 0
    return max((node.level for node in nodes if isinstance(node, ast.ImportFrom)), default=0)


def _document(path: Path, data: dict[str, Any], overrides: Sequence[str]) -> Document:
    document = overridden(path, data, overrides)
    document.places.update({(): "tuner init", ("env",): "--env"})
    return document


def _probe_env(document: Document) -> tuple[EnvConfig, Spaces]:
    try:
        tree = space.parse(document.data["env"], ("env",), [])
        env = EnvConfig.model_validate(space.realise(tree, {}))
        info = env_info(env)
        return info.config, info.spaces
    except ValidationError as error:
        problems = [SettingError(("env", *one.path), one.message) for one in problems_of(error)]
        raise document.error(problems) from None
    except SettingError as error:
        raise document.error([error]) from None
