"""Keeps the code and pickles of a folder from running, unless this user wrote them or agrees.

The driver lists a digest (a mark) of everything runnable that it writes, in a file outside the
folder. So a folder stays trusted when moved or copied, but not when something is added to it.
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
from itertools import chain
from pathlib import Path
from typing import Any

from tuner.core.errors import InputError
from tuner.results import events, journal, migrations, requests
from tuner.results.reader import read_record
from tuner.results.record import StudyRecord
from tuner.results.version import digest
from tuner.space import SECTIONS

IMPORTABLE = (".py", ".pyc", ".so")
EXTRACTOR = "features_extractor_class"
GYMNASIUM_WRAPPER = re.compile(r"(gymnasium\.wrappers(\.vector)?[.:])?\w+")

_agreed: ContextVar[set[Path | None] | None] = ContextVar("agreed", default=None)


@contextlib.contextmanager
def consent(given: bool) -> Iterator[None]:
    """Within the block, trusts every folder if consent is `given`, or else asks on a terminal."""
    token = _agreed.set({None} if given else set())
    try:
        yield
    finally:
        _agreed.reset(token)


def has_consent() -> bool:
    """Whether the user has agreed beforehand to run any folder's code."""
    return None in (_agreed.get() or ())


def require(record: StudyRecord) -> None:
    """Refuses an untrusted study. Call this before importing anything that the study names."""
    if not is_trusted(record):
        _ask(record.folder, f"it runs {next((name for name, _ in _calls(record)), 'code')}")


def is_trusted(record: StudyRecord) -> bool:
    calls = _calls(record)
    if not (calls or record.version.roots):
        return True
    waiting = [["request", one] for one in requests.unanswered(record.folder)]
    return _is_users_own(record, [*calls, *_places(record), *_contents(record)], *waiting)


def require_for_imports(study: dict[str, Any], import_paths: Iterable[Path]) -> None:
    """Refuses a study file, such as an export, that imports from an untrusted study folder."""
    for folder in dict.fromkeys(map(_study_around, import_paths)) if any(calls_in(study)) else ():
        if folder is not None:
            record = read_record(folder)
            # Python would run bytecode in place of the source that was listed.
            for cache in list(record.code_copy.rglob("__pycache__")):
                shutil.rmtree(cache, ignore_errors=True)
            left = [["bytecode", digest(path)] for path in record.code_copy.rglob("__pycache__/*")]
            if not _is_users_own(record, [*_places(record), *_contents(record), *left]):
                _ask(folder, "code would be imported from it")


def require_for_weights(path: Path, algorithm: str) -> None:
    """Refuses untrusted weights for a user's own class, which may unpickle them."""
    mark, folder = ["weights", digest(path)], _study_around(path.parent)
    if not _listed([mark]) and not (folder and _is_users_own(read_record(folder), [], mark)):
        _ask(folder or path, f"its weights are loaded by {algorithm}, and may hold pickles")


def calls_in(study: Any, key: str = "") -> Iterator[tuple[str, Any]]:
    """Each name of code in a study or a configuration, with the arguments that it is given."""
    if isinstance(study, list):
        for item in study:
            yield from calls_in(item, key)
    elif isinstance(study, dict):
        if "command" in study and not key:
            yield "a command", [study.get(name) for name in ("command", "params", "baseline")]
        arguments = [study.get("kwargs"), study.get("params")]
        for name, value in study.items():
            if name == "params":
                yield from _extractors_in(value)
            elif name not in ("kwargs", "evidence"):
                within = "wrappers" if "wrappers" in name.split(".") else key or name
                for code, given in calls_in(value, within):
                    yield code, arguments if given is None else given
                if key == "wrappers" and _is_code(name, key):
                    yield name, value
    elif isinstance(study, str) and _is_code(study, key):
        yield study, None


def _extractors_in(params: Any) -> Iterator[tuple[str, Any]]:
    """`params`, or its `features_extractor_class`, may be a choice."""
    if isinstance(params, dict) and EXTRACTOR in params:
        for name, _ in calls_in(params[EXTRACTOR], EXTRACTOR):
            yield name, [params.get("features_extractor_kwargs")]
    if isinstance(params, dict | list):
        for inner in params.values() if isinstance(params, dict) else params:
            yield from _extractors_in(inner)


def _is_code(name: str, key: str) -> bool:
    if key == "wrappers":
        return not GYMNASIUM_WRAPPER.fullmatch(name)
    return ":" in name and key in ("algorithm", "env", "eval_env", "prefill", "baseline", EXTRACTOR)


def note_event(record: StudyRecord, event: events.Event) -> None:
    """Lists the code and checkpoints of an event that this user's driver has just journalled."""
    marks: list[Any] = []
    match event:
        case events.TrialAdded() | events.Resolved():
            marks += calls_in(event.config)
        case events.Checkpointed() if _has_own_algorithm(record):
            marks += map(_checkpoint_mark, _checkpoint(record, event.run, event.name))
        case events.CodeRecorded():
            marks += (["file", file["copy"], file["sha256"]] for file in event.files.values())
            marks += [] if event.roots is None else [["roots", event.roots]]
        case events.Changed():
            marks += (one for one in _places(record) if one[0] in event.study)
            marks += calls_in(record.study) if event.study.keys() & SECTIONS else ()
        case events.Created():
            marks += [*calls_in(record.study), *_places(record), _location(record)]
            marks += _other_modules(record)
    _add([record.id, mark] for mark in marks)


def note_request(request: events.Request) -> None:
    """A request that waits in a folder can give the study's code other arguments."""
    _add([["request", request]])


def note_weights(record: StudyRecord, weights: bytes) -> None:
    if _has_own_algorithm(record):
        _add([["weights", hashlib.sha256(weights).hexdigest()]])


def _is_users_own(record: StudyRecord, marks: list[Any], *of_any_study: Any) -> bool:
    if _listed([*([record.id, mark] for mark in marks), *of_any_study]):
        return True
    folder, ways = record.folder, record.ways
    if ways and ways["back"] != os.path.relpath(folder.resolve(), record.working_dir):
        return False
    others = chain(_files(record.code_copy), _weights(record), _checkpoints(record))
    written = list(journal.read_events(folder))
    if not migrations.was_written_in_place(folder / journal.FILE_NAME, written, others):
        return False
    # Listed now, because the next write to the folder destroys that proof.
    marks = [*_calls(record), *_places(record), *_contents(record), _location(record)]
    _add([record.id, mark] for mark in marks)
    _add(["weights", digest(path)] for path in _weights(record) if _has_own_algorithm(record))
    return True


def _calls(record: StudyRecord) -> list[tuple[str, Any]]:
    configs = [record.study, *(trial.config for trial in record.trials)]
    return [call for config in configs for call in calls_in(config)]


def _places(record: StudyRecord) -> list[Any]:
    """Marks of the settings that decide where code and checkpoints are looked for."""
    storage = _has_own_algorithm(record) and record.study.get("storage")
    places = {"ways": record.ways, "import_path": record.study.get("import_path")}
    roots = [["roots", record.version.roots]] * record.version.journalled
    return [*map(list, (places | {"storage": storage}).items()), *roots]


def _contents(record: StudyRecord) -> Iterator[Any]:
    copy = record.code_copy
    yield from (["file", str(path.relative_to(copy)), digest(path)] for path in _files(copy))
    yield from (_checkpoint_mark(path) for path in _checkpoints(record) if _is_whole(path))
    if not _listed([[record.id, _location(record)]]):  # in place, the user may edit them
        yield from _other_modules(record)


def _other_modules(record: StudyRecord) -> Iterator[Any]:
    """Modules outside the code copy: those that `submit` sent, or the user's own in `--out`."""
    for path in _files(record.folder, but=(record.code_copy.name, "seed-*")):  # a script's {dir}
        if path.suffix in IMPORTABLE:
            yield ["module", str(path.relative_to(record.folder)), digest(path)]


def _location(record: StudyRecord) -> Any:
    inode = (record.folder / journal.FILE_NAME).stat().st_ino
    return ["location", str(record.folder.resolve()), inode]


def _files(folder: Path, but: tuple[str, ...] = ()) -> Iterator[Path]:
    """The files below `folder`. A link to a folder counts as a file with no digest."""
    skipped = ("__pycache__", "site-packages", *but)
    for parent, folders, names in os.walk(folder):
        folders[:] = (one for one in folders if not any(map(Path(one).match, skipped)))
        links = [one for one in folders if Path(parent, one).is_symlink()]
        yield from (Path(parent, name) for name in (*names, *links))


def _has_own_algorithm(record: StudyRecord) -> bool:
    return any(calls_in({"algorithm": record.study.get("algorithm")}))


def _weights(record: StudyRecord) -> Iterator[Path]:
    return record.folder.glob("*/*/weights*.safetensors")


def _checkpoints(record: StudyRecord) -> Iterator[Path]:
    for trial in record.all_runs if _has_own_algorithm(record) else ():
        for name in trial.checkpoints:
            yield from _checkpoint(record, trial.key, name)


def _checkpoint(record: StudyRecord, key: int | str, name: str) -> list[Path]:
    places = (place / f"trial-{key}" / name for place in record.folder.glob("checkpoints-*"))
    return [path for path in places if path.is_file()]


def _checkpoint_mark(path: Path) -> Any:
    return ["checkpoint", digest(path)]


def _is_whole(checkpoint: Path) -> bool:
    """A damaged checkpoint is never loaded, so it needs no trust."""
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
    warning = f"{source}: is not known to be your own work, and {risk}."
    if agreed is not None and sys.stdin and sys.stdin.isatty() and sys.stderr.isatty():
        shown = warning.encode("unicode_escape").decode()
        print(f"{shown} Code can do all that you can. Run it? [y/N] ", end="", file=sys.stderr)
        sys.stderr.flush()
        if sys.stdin.readline().strip().lower() in ("y", "yes"):
            agreed.add(place)
            return
    raise InputError(f"{warning} If you trust its author, add --trust, or in Python trust=True.")


def _lists() -> list[Path]:
    """On a cluster's head, `TUNER_HOME` may be all that outlives a container."""
    homes = [Path(os.getenv("XDG_STATE_HOME") or Path.home() / ".local/state") / "rl-tuner"]
    homes += [Path(home, ".rl-tuner") for home in [os.getenv("TUNER_HOME")] if home]
    return [home / f"written-by-{os.getuid()}" for home in homes]


def _line(mark: Any) -> str:
    return hashlib.sha256(json.dumps(mark, sort_keys=True).encode()).hexdigest()


def _add(marks: Iterable[Any]) -> None:
    """Lists marks. If the list cannot be written, a later command asks for consent."""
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
