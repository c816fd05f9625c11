"""Finds the user's code and data that a study's results depend on."""

import ast
import glob
import os
import re
import sys
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from trainables.common import file_use
from trainables.common.data import random_actions
from trainables.common.file_use import FileUse
from trainables.common.isolation import UserCodeFailed, isolated, within
from trainables.common.settings import SettingError
from trainables.common.user_code import find_code
from trainables.config import TrainingConfig
from trainables.envs import make_envs
from trainables.worker import workplace
from tuner.results.credentials import is_credential, is_named_as_one
from tuner.results.trust import calls_in
from tuner.results.version import absolute
from tuner.study.inputs.file_tree import SKIP_MARKERS, FileTree, named_paths
from tuner.study.inputs.script_files import command_modules, command_paths

MAX_FILES_IN_A_FOLDER, MAX_BYTES_IN_A_FOLDER = 2000, 10**9
MAX_SECONDS_TO_TRY = 30.0
NOT_AN_INPUT = re.compile(r".*\.(log|pyc|md|rst|ipynb|mp4|monitor\.csv)|events\.out\..*|nohup\.out")
VOLATILE_SUFFIXES = (".pid", ".port", ".lock", ".status")  # another process updates these
PLACEHOLDER = re.compile(r"\{[^{}]*\}|%[\d.]*[sd]")
LABEL = re.compile(r"\W*|\*[^./]*")  # f"{a}_{b}" would match any name with an underscore


@dataclass(frozen=True)
class Input:
    read: bool
    """Whether the code was seen to read it. Otherwise it only lies where the code may look."""
    absolute: bool = False
    """Whether the code would open the original, even when it runs from a copy."""
    secret: bool = False


@dataclass
class Inputs:
    working_dir: Path
    roots: list[Path]
    """The folders that the user's modules are imported from."""
    since: float
    """When the command began. A file that was modified later is treated as an output."""
    files: dict[Path, Input] = field(default_factory=dict)
    """Ordered with the most certainly needed first."""
    outputs: set[Path] = field(default_factory=set)

    @classmethod
    def of(
        cls,
        study: dict[str, Any],
        code_folders: Sequence[Path],
        since: float,
        config: TrainingConfig | None = None,
    ) -> "Inputs":
        """Call it after the study is loaded. `config`, if given, is run for one step."""
        if "command" in study:
            return cls._of_script(study, code_folders, since)
        named_modules = {
            name.rpartition(":" if ":" in name else ".")[0] for name, _ in calls_in(study)
        }
        use, modules = (
            _imported(named_modules, list(code_folders)) if named_modules else (FileUse(), {})
        )
        roots = list(dict.fromkeys([*code_folders, *modules.values()]))
        inputs = cls(Path.cwd(), roots, since)
        for module, root in modules.items():
            dotted = ".".join(module.relative_to(root).with_suffix("").parts)
            is_named = dotted.removesuffix(".__init__") in named_modules
            secret = not is_named and is_credential(module, imported=True)
            inputs.files[module] = Input(True, secret=secret)
        inputs.add_used(use, named := named_paths(study, inputs.working_dir))
        if named_modules and config:
            inputs.add_used(files_used_in_a_step(config), named)
        for path, is_absolute in named.items():
            tree = FileTree([*roots, inputs.working_dir, path])
            inputs._add(_contents(path, tree), Input(path.is_file(), is_absolute))
        for module in modules:
            inputs._add_mentioned(module)
        tree = FileTree([*roots, inputs.working_dir])
        for top in {root / module.relative_to(root).parts[0] for module, root in modules.items()}:
            inputs._add(_contents(top, tree), Input(False))
        return inputs

    @classmethod
    def _of_script(cls, study: dict[str, Any], folders: Sequence[Path], since: float) -> "Inputs":
        """Its runs add the rest, as only they show which files are inputs and which outputs."""
        inputs = cls(Path.cwd(), list(folders), since)
        for folder in folders:
            named = command_paths(study, folder)
            for path, is_absolute in named.items():
                inputs._add([path], Input(True, is_absolute))
            relative = (path for path, is_absolute in named.items() if not is_absolute)
            for module in command_modules(study, folder, relative):
                inputs._add([module], Input(False))
        return inputs

    def add_used(self, use: FileUse, named: dict[Path, bool]) -> None:
        """`named` are the study's paths, and whether each is absolute."""
        self.outputs.update(map(Path, use.written))
        absolute_paths = [path for path, is_absolute in named.items() if is_absolute]
        near = [self.working_dir, *self.roots, *(root.parent for root in self.roots)]
        for name in sorted(use.modules | use.read):
            path = Path(name)
            in_project = any(map(path.is_relative_to, (self.working_dir, *self.roots, *named)))
            if not in_project and name.startswith(f"{Path.home()}/."):
                continue  # a library's settings or cache
            opens_original = any(map(path.is_relative_to, absolute_paths)) or not any(
                map(path.is_relative_to, near)
            )
            self._add([path], Input(True, opens_original and name not in use.relative))

    def _add_mentioned(self, module: Path) -> None:
        """Adds paths that the source mentions: files opened from C, or late in an episode."""
        tree = FileTree([*self.roots, self.working_dir])
        for text in _possible_paths(module):
            if text.startswith("/"):
                if os.path.isfile(text) and file_use.is_user_file(text):  # noqa: PTH113
                    known = self.files.pop(Path(text), Input(False))
                    self._add([Path(text)], Input(known.read, absolute=True))
                continue
            for start in dict.fromkeys((self.working_dir, module.parent)):
                for match in sorted(glob.glob(text, root_dir=start)):  # noqa: PTH207
                    path = absolute(start, match)
                    is_data = path.suffix and "*" not in text and path.is_file()
                    if is_data or (tree.holds(path) and not _holds_no_data(path, tree)):
                        self._add(_contents(path, tree), Input(False))

    def _add(self, paths: Iterable[Path], kind: Input) -> None:
        for path in paths:
            if path in self.files or path in self.outputs or path.suffix in VOLATILE_SUFFIXES:
                continue
            if not (os.access(path, os.R_OK) and path.is_file()):
                continue
            module = kind.read and path.suffix == ".py"
            if self.since < path.stat().st_mtime <= time.time() and not module:
                continue
            if not module and (
                is_named_as_one(path) or (NOT_AN_INPUT.fullmatch(path.name) and not kind.read)
            ):
                continue
            secret = is_credential(path, imported=module)
            if kind.read or not secret:
                self.files[path] = Input(kind.read, kind.absolute, secret)


def files_used_in_a_step(config: TrainingConfig) -> FileUse:
    """The files that the user's code opens in one step. Errors are left for a trial to report."""
    with suppress(UserCodeFailed), within(MAX_SECONDS_TO_TRY):
        return _files_after_a_step(config)
    return FileUse()


@isolated
def _files_after_a_step(config: TrainingConfig) -> FileUse:
    for env in filter(None, (*config.envs, config.eval_env)):
        with suppress(Exception, SystemExit), closing(make_envs(env, [0], 1, "inputs")) as envs:
            envs.reset()
            actions = random_actions(envs.spaces, np.random.default_rng(0), envs.spaces.agents)
            envs.step(actions[None])
    return workplace.files_used()


@isolated
def _imported(names: set[str], folders: list[Path]) -> tuple[FileUse, dict[Path, Path]]:
    """The files used so far, and for each of the user's modules the folder it was found in."""
    for name in names:  # imported again, in case the probing process crashed and was restarted
        with suppress(SettingError):
            find_code(f"{name}:__name__", ())
    use, modules, tops = file_use.take(), {}, {name.partition(".")[0] for name in names}
    for name, module in list(sys.modules.items()):
        file = getattr(module, "__dict__", {}).get("__file__")
        if not (isinstance(file, str) and file_use.is_user_file(file)):
            continue
        path, parts = absolute(Path.cwd(), file), name.split(".")
        stem = path.parent if path.stem == "__init__" else path.with_name(path.name.split(".")[0])
        if list(stem.parts[-len(parts) :]) == parts and name != "__main__" and path.is_file():
            root = stem.parents[len(parts) - 1]
            if parts[0] in tops or root in folders or str(path) in use.modules:
                modules[path] = root
    return use, modules


def _contents(path: Path, tree: FileTree) -> list[Path]:
    """The files at `path`, or none for a folder that is too large to hash on a guess."""
    if not path.is_dir():
        return [path]
    files = list(islice(tree.files(path), MAX_FILES_IN_A_FOLDER + 1))
    size = sum(file.stat().st_size for file in files)
    return files if len(files) <= MAX_FILES_IN_A_FOLDER and size <= MAX_BYTES_IN_A_FOLDER else []


def _holds_no_data(path: Path, tree: FileTree) -> bool:
    """A string may happen to name the project, a virtual environment or another study."""
    is_marked = any((path / marker).exists() for marker in SKIP_MARKERS)
    return is_marked or any(one.is_relative_to(path) for one in tree.folders)


def _possible_paths(module: Path) -> Iterator[str]:
    """The strings in a module as glob patterns, in which a placeholder matches anything."""
    try:
        nodes = list(ast.walk(ast.parse(module.read_bytes())))
    except (OSError, SyntaxError, ValueError):
        return
    texts = [node.value for node in nodes if isinstance(node, ast.Constant)]
    for node in (node for node in nodes if isinstance(node, ast.JoinedStr)):
        texts.append(
            "".join(str(p.value) if isinstance(p, ast.Constant) else "*" for p in node.values)
        )
    for text in dict.fromkeys(text for text in texts if isinstance(text, str)):
        pattern = PLACEHOLDER.sub("*", text)
        if len(text) < 250 and text.isprintable() and not LABEL.fullmatch(pattern):
            folder, _, _ = pattern.rpartition("/")
            yield pattern
            if pattern.startswith("*/"):  # the placeholder is usually the module's own folder
                yield pattern.removeprefix("*/")
            elif folder.strip("./") and not (text.startswith("/") or Path(pattern).suffix):
                yield f"{pattern}*"  # a prefix, to which a number is added


@isolated
def module_folders(modules: Iterable[str]) -> set[Path]:
    """The folders in which these top-level modules were found, if they have been imported."""
    folders = set()
    for module in filter(None, map(sys.modules.get, modules)):
        places = getattr(module, "__path__", None) or [getattr(module, "__file__", "")]
        folders |= {Path(place).parent.resolve() for place in places}
    return folders
