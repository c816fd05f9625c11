"""Keeps the code and pickles of a folder from running, unless this user wrote them or agrees.

Whatever a study's driver writes that could be run, it notes by digest in a list outside the
folder. So a folder can move or be copied, but cannot vouch for itself or for a later addition.
"""

import contextlib
import hashlib
import json
import os
import re
import shutil
import sys
import zipfile
from collections.abc import Iterable, Iterator
from contextvars import ContextVar
from pathlib import Path
from typing import Any

from tuner.core.errors import InputError
from tuner.results import journal
from tuner.results.reader import read_record
from tuner.results.record import StudyRecord
from tuner.results.version import digest

IMPORTABLE = (".py", ".pyc", ".so")
OF_GYMNASIUM = re.compile(r"(gymnasium\.wrappers(\.vector)?[.:])?\w+")
MAX_SECONDS_TO_WRITE = 2.0
LAST_FORMAT_UNLISTED = 3

_agreed: ContextVar[set[Path | None] | None] = ContextVar("agreed", default=None)


@contextlib.contextmanager
def consent(given: bool) -> Iterator[None]:
    """Meanwhile every folder is trusted if it is `given`, and otherwise a terminal is asked."""
    token = _agreed.set({None} if given else set())
    try:
        yield
    finally:
        _agreed.reset(token)


def require(record: StudyRecord) -> None:
    """Call it before anything that the study names is imported."""
    calls = _calls(record)
    if not (calls or record.version.roots):
        return
    if not _is_ours(record, [*calls, *_places(record), *_contents(record)]):
        _ask(record.folder, f"it runs {calls[0][0] if calls else 'code'}")


def require_for_imports(study: dict[str, Any], import_paths: Iterable[Path]) -> None:
    """For a study file, such as an export, that would import from within a study's folder."""
    for folder in dict.fromkeys(map(_study_around, import_paths)) if any(calls_in(study)) else ():
        if folder is not None:
            record = read_record(folder)
            _remove_bytecode(record.code_copy)
            if not _is_ours(record, [*_places(record), *_contents(record), *_bytecode(record)]):
                _ask(folder, "code would be imported from it")


def require_for_weights(path: Path, algorithm: str) -> None:
    """For weights that a user's own class reads, which may unpickle them."""
    mark, folder = ["weights", digest(path)], _study_around(path.parent)
    if not _listed([mark]) and not (folder and _is_ours(read_record(folder), [], mark)):
        _ask(folder or path, f"its weights are loaded by {algorithm}, and may hold pickles")


def calls_in(study: Any, key: str = "") -> Iterator[tuple[str, Any]]:
    """Each name of code in a study or a configuration, with the arguments that it is given."""
    if isinstance(study, list):
        for item in study:
            yield from calls_in(item, key)
    elif isinstance(study, dict):
        arguments = [study.get("kwargs"), study.get("params")]
        for name, value in study.items():
            if name not in ("kwargs", "params", "evidence"):
                within = "wrappers" if "wrappers" in name.split(".") else key or name
                for code, given in calls_in(value, within):
                    yield code, arguments if given is None else given
                if key == "wrappers" and _is_code(name, key):
                    yield name, value
    elif isinstance(study, str) and _is_code(study, key):
        yield study, None


def _is_code(name: str, key: str) -> bool:
    if key == "wrappers":
        return not OF_GYMNASIUM.fullmatch(name)
    return ":" in name and key in ("algorithm", "env", "eval_env", "prefill", "baseline")


def note_event(record: StudyRecord, event: journal.Event) -> None:
    """Lists what this user's driver has just journalled."""
    marks: list[Any] = []
    if event["event"] in ("trial", "resolved"):
        marks += calls_in(event["config"])
    elif event["event"] == "checkpoint" and _has_own_algorithm(record):
        marks += map(_checkpoint_mark, _checkpoint(record, event["trial"], event["name"]))
    elif event["event"] == "code":
        marks += (["file", f["copy"], f["sha256"]] for f in event.get("files", {}).values())
        marks += [["roots", event.get("roots")]] * ("roots" in event)
    elif event["event"] == "changed":
        marks += (one for one in _places(record) if one[0] in event["study"])
    elif event["event"] == "created":
        marks += [*calls_in(record.study), *_places(record), _location(record)]
        marks += _other_modules(record)
    _add([record.id, mark] for mark in marks)


def note_weights(record: StudyRecord, message: dict[str, Any]) -> None:
    if _has_own_algorithm(record):
        final = (message.get("weights"), message.get("trained"))
        contents = filter(None, (*final, *message.get("saved", {}).values()))
        _add(["weights", hashlib.sha256(content).hexdigest()] for content in contents)


def _is_ours(record: StudyRecord, marks: list[Any], *unowned: Any) -> bool:
    if _listed([*([record.id, mark] for mark in marks), *unowned]):
        return True
    if not _was_written_in_place(record):
        return False
    # Listed now, as the next command that writes to the folder ends that proof.
    marks = [*_calls(record), *_places(record), *_contents(record), _location(record)]
    _add([record.id, mark] for mark in marks)
    _add(["weights", digest(path)] for path in _weights(record) if _has_own_algorithm(record))
    return True


def _was_written_in_place(record: StudyRecord) -> bool:
    """Older versions listed nothing. But the system, and no archive or copy, sets a file's ctime.

    So a file whose ctime is the time of the event that went with it was written here, then.
    """
    folder, events = record.folder, list(journal.read_events(record.folder))
    if any(event.get("format", 0) > LAST_FORMAT_UNLISTED for event in events):
        return False
    opened = [event for event in events if event["event"] in ("created", "reopened", "changed")]
    witnesses = {folder / journal.FILE_NAME: events[-1], folder / "study.yaml": opened[-1]}
    way_back = record.ways and os.path.relpath(folder.resolve(), record.working_dir)
    later = [*_files(record.code_copy), *_weights(record), *_checkpoints(record)]
    return (
        way_back == (record.ways and record.ways["back"])
        and all(path.stat().st_ctime < record.updated + MAX_SECONDS_TO_WRITE for path in later)
        and any(
            path.stat().st_uid == os.getuid()
            and abs(path.stat().st_ctime - event["time"]) < MAX_SECONDS_TO_WRITE
            for path, event in witnesses.items()
            if path.exists()
        )
    )


def _calls(record: StudyRecord) -> list[tuple[str, Any]]:
    configs = [record.study, *(trial.config for trial in record.trials)]
    return [call for config in configs for call in calls_in(config)]


def _places(record: StudyRecord) -> list[Any]:
    """What decides where code and checkpoints are looked for."""
    storage = _has_own_algorithm(record) and record.study.get("storage")
    places = {"ways": record.ways, "import_path": record.study.get("import_path")}
    roots = [["roots", record.version.roots]] * record.version.journalled
    return [*map(list, (places | {"storage": storage}).items()), *roots]


def _contents(record: StudyRecord) -> Iterator[Any]:
    copy = record.code_copy
    yield from (["file", str(path.relative_to(copy)), digest(path)] for path in _files(copy))
    yield from (_checkpoint_mark(path) for path in _checkpoints(record) if _is_whole(path))
    if not _listed([[record.id, _location(record)]]):  # where it was made, its user may edit
        yield from _other_modules(record)


def _other_modules(record: StudyRecord) -> Iterator[Any]:
    """Such as those that `submit` sent, or the user's own if `--out` was their folder."""
    for path in _files(record.folder, but=record.code_copy.name):
        if path.suffix in IMPORTABLE:
            yield ["module", str(path.relative_to(record.folder)), digest(path)]


def _location(record: StudyRecord) -> Any:
    inode = (record.folder / journal.FILE_NAME).stat().st_ino
    return ["location", str(record.folder.resolve()), inode]


def _files(folder: Path, but: str = "") -> Iterator[Path]:
    """A link to a folder is given as a file, with no digest."""
    for parent, folders, names in os.walk(folder):
        folders[:] = (one for one in folders if one not in ("__pycache__", "site-packages", but))
        links = [one for one in folders if Path(parent, one).is_symlink()]
        yield from (Path(parent, name) for name in (*names, *links))


def _remove_bytecode(folder: Path) -> None:
    """Python would run it in place of the source that was listed."""
    for cache in list(folder.rglob("__pycache__")):
        shutil.rmtree(cache, ignore_errors=True)


def _bytecode(record: StudyRecord) -> list[Any]:
    return [["bytecode", digest(path)] for path in record.code_copy.rglob("__pycache__/*")]


def _has_own_algorithm(record: StudyRecord) -> bool:
    return any(calls_in({"algorithm": record.study.get("algorithm")}))


def _weights(record: StudyRecord) -> Iterator[Path]:
    return record.folder.glob("*/*/weights*.safetensors")


def _checkpoints(record: StudyRecord) -> Iterator[Path]:
    for trial in (*record.trials, *record.confirmation_runs) if _has_own_algorithm(record) else ():
        for name in trial.checkpoints:
            yield from _checkpoint(record, trial.key, name)


def _checkpoint(record: StudyRecord, key: int | str, name: str) -> list[Path]:
    places = (place / f"trial-{key}" / name for place in record.folder.glob("checkpoints-*"))
    return [path for path in places if path.is_file()]


def _checkpoint_mark(path: Path) -> Any:
    return ["checkpoint", digest(path)]


def _is_whole(checkpoint: Path) -> bool:
    """A damaged one is never loaded."""
    try:
        with zipfile.ZipFile(checkpoint) as archive:
            return archive.testzip() is None
    except (OSError, EOFError, zipfile.BadZipFile):
        return False


def _study_around(path: Path) -> Path | None:
    path = path.resolve()
    for folder in (path, *path.parents):
        with contextlib.suppress(OSError), (folder / journal.FILE_NAME).open("rb") as file:
            if b'"created"' in file.readline() or any(folder.glob("code-*")):
                return folder
    return None


def _ask(source: Path, risk: str) -> None:
    agreed, place = _agreed.get(), source.resolve()
    if agreed and agreed & {None, place}:
        return
    said = f"{source}: is not known to be your own work, and {risk}."
    if agreed is not None and sys.stdin and sys.stdin.isatty() and sys.stderr.isatty():
        shown = said.encode("unicode_escape").decode()
        print(f"{shown} Code can do all that you can. Run it? [y/N] ", end="", file=sys.stderr)
        sys.stderr.flush()
        if sys.stdin.readline().strip().lower() in ("y", "yes"):
            agreed.add(place)
            return
    raise InputError(f"{said} If you trust its author, add --trust, or in Python trust=True.")


def _lists() -> list[Path]:
    """On a cluster's head, `TUNER_HOME` may be all that outlives a container."""
    homes = [Path(os.getenv("XDG_STATE_HOME") or Path.home() / ".local/state") / "rl-tuner"]
    homes += [Path(home, ".rl-tuner") for home in [os.getenv("TUNER_HOME")] if home]
    return [home / f"written-by-{os.getuid()}" for home in homes]


def _line(mark: Any) -> str:
    return hashlib.sha256(json.dumps(mark, sort_keys=True).encode()).hexdigest()


def _add(marks: Iterable[Any]) -> None:
    """Where the list cannot be written, a later command asks."""
    lines = "".join(f"\n{line}" for line in dict.fromkeys(map(_line, marks)))
    for path in _lists() if lines else ():
        with contextlib.suppress(OSError):
            path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            with path.open("a") as file:
                file.write(lines)


def _listed(marks: Iterable[Any]) -> bool:
    lacking = set(map(_line, marks))
    for path in _lists():
        with contextlib.suppress(OSError):
            if path.stat().st_uid == os.getuid():
                lacking.difference_update(path.read_text(errors="replace").split())
    return not lacking
