"""Lists the user's files under a folder, without what must not be copied or sent."""

import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pathspec import GitIgnoreSpec

from tuner.results.credentials import is_credential
from tuner.results.journal import FILE_NAME
from tuner.results.version import absolute
from tuner.space.space import walk

# A folder that holds one of these is a virtual environment or a study, and is skipped.
SKIP_MARKERS = ("pyvenv.cfg", "conda-meta", FILE_NAME)
NEVER_LISTED = ("__pycache__", "node_modules", "site-packages")
Rules = tuple[tuple[Path, GitIgnoreSpec], ...]


@dataclass
class FileTree:
    folders: Sequence[Path]
    """A link is followed only to a place within these."""
    left_out: dict[Path, str] = field(default_factory=dict)
    """The credentials and links that were skipped, each with the reason."""

    def holds(self, path: Path) -> bool:
        return any(path.resolve().is_relative_to(folder.resolve()) for folder in self.folders)

    def files(self, folder: Path, but_ignored: bool = False) -> Iterator[Path]:
        """Skips hidden files, virtual environments and studies; `but_ignored` adds .gitignore."""
        above = [one for one in reversed(folder.parents) if _in_a_repository(one)]
        rules = tuple(rule for one in above for rule in _rules(one)) if but_ignored else None
        return self._walk(folder, (), rules)

    def _walk(self, folder: Path, above: tuple[Path, ...], rules: Rules | None) -> Iterator[Path]:
        if not os.access(folder, os.R_OK | os.X_OK) or folder.resolve() in above:
            return
        if above and any((folder / marker).exists() for marker in SKIP_MARKERS):
            return
        rules = None if rules is None else (*rules, *_rules(folder))
        for path in sorted(folder.iterdir()):
            if path.name.startswith(".") or path.name in NEVER_LISTED:
                continue
            if not os.access(path, os.R_OK) or _is_ignored(path, rules or ()):
                continue
            if path.is_symlink() and not self._may_follow(path):
                self.left_out[path] = "a link that leads elsewhere"
            elif path.is_dir():
                yield from self._walk(path, (*above, folder.resolve()), rules)
            elif path.is_file() and is_credential(path):
                self.left_out[path] = "a key or password"
            elif path.is_file():
                yield path

    def _may_follow(self, link: Path) -> bool:
        target = link.resolve()
        homes = (one.resolve() for one in self.folders if target.is_relative_to(one.resolve()))
        return any("/." not in f"/{target.relative_to(home)}" for home in homes)


def named_paths(study: dict[str, Any], working_dir: Path) -> dict[Path, bool]:
    """The files and folders that a study's values name, and whether by an absolute path."""
    keys = ("env", "eval_env", "algorithm", "params", "baseline", "start_from", "prefill")
    paths = {}
    for text in (node for key in keys for node in walk(study.get(key)) if isinstance(node, str)):
        name = os.path.expanduser(text) if "\0" not in text else ""  # noqa: PTH111, never raises
        if name.strip("./") and os.access(path := absolute(working_dir, name), os.R_OK):
            paths[path] = name.startswith("/")
    return paths


def _in_a_repository(folder: Path) -> bool:
    return any(os.access(one / ".git", os.F_OK) for one in (folder, *folder.parents))


def _rules(folder: Path) -> Rules:
    patterns: list[Any] = []
    with suppress(OSError):
        for line in (folder / ".gitignore").read_text("utf-8-sig", "replace").splitlines():
            with suppress(ValueError):  # Git skips a malformed line, and pathspec raises
                patterns += GitIgnoreSpec.from_lines([line]).patterns
    return ((folder, GitIgnoreSpec(patterns)),) if patterns else ()


def _is_ignored(path: Path, rules: Rules) -> bool:
    for folder, spec in reversed(rules):
        ignored = spec.check_file(f"{path.relative_to(folder)}{'/' * path.is_dir()}").include
        if ignored is not None:
            return ignored
    return False
