"""Converts a file, and sees that what comes of it is a valid study."""

import json
from collections.abc import Sequence
from copy import deepcopy
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from trainables.algorithms import ALGORITHMS
from trainables.common.code_paths import set_import_paths
from trainables.common.settings import suggest
from tuner.core.errors import InputError
from tuner.exchange.common.draft import Asked, Draft
from tuner.exchange.common.notes import Note, as_comments, section
from tuner.exchange.common.reading import EXPECTED, read_source
from tuner.exchange.common.writing import study_text
from tuner.exchange.sweep.convert import convert_sweep
from tuner.exchange.zoo.convert import convert_entry, is_entry
from tuner.study.file.document import Document, overridden
from tuner.study.file.dotted_keys import keys_of
from tuner.study.load import study_of


@dataclass(frozen=True)
class ImportedStudy:
    origin: str
    study: dict[str, Any]
    renames: dict[str, list[str]]
    lost: list[Note]
    notes: list[Note]

    def summary(self, with_places: bool) -> list[str]:
        renames = [Note(name, ", ".join(keys)) for name, keys in self.renames.items()]
        return [
            *section("Renamed", renames),
            *section("Not carried over", self.lost, with_places),
            *section("Notes", self.notes, with_places),
        ]

    @property
    def text(self) -> str:
        header = [f"Imported from {self.origin}.", *self.summary(with_places=False)]
        return as_comments(header) + study_text(self.study)


def convert_file(
    path: Path, env: str | None, algorithm: str | None, overrides: Sequence[str], home: Path
) -> ImportedStudy:
    """`home` is the folder in which the study will lie."""
    draft = Draft(read_source(path), _asked(path, env, algorithm, overrides))
    folders = [home.resolve(), Path.cwd()]
    set_import_paths(folders)
    _convert(draft)
    # Through JSON, so that no two places share a value and none is of a type of our own.
    document = overridden(path, json.loads(json.dumps(draft.study)), overrides)
    study, places = document.data, document.places | draft.places
    for override in overrides:
        keys = keys_of(override)
        places |= {key: f"--set {override}" for key in places if key[: len(keys)] == keys}
    errors = [draft.source.error(draft.problems)] if draft.problems else []
    try:
        study_of(Document(path, _without_foreign_code(study, draft), places), folders)
    except InputError as error:
        errors.append(error)
    if errors:
        raise InputError("\n".join(map(str, errors)))
    if isinstance(study["env"], dict) and study["env"].keys() == {"id"}:
        study["env"] = study["env"]["id"]
    lost, notes = (sorted(dict.fromkeys(some), key=_line) for some in (draft.lost, draft.notes))
    return ImportedStudy(f"{draft.origin} in {path.name}", study, draft.renames, lost, notes)


def _convert(draft: Draft) -> None:
    data = draft.source.data
    if draft.source.path.suffix == ".py":
        draft.note((), "is read as it is written. No later line that changes it is run.", "Python")
    if "parameters" in data:
        convert_sweep(draft)
    elif data.keys() >= {"algo", "env", "log_folder"}:
        mend = f"Import the config.yml beside it, with --algorithm {data['algo']}."
        raise draft.refusal((), f"holds the command line of an RL Zoo run, and no entry. {mend}")
    elif is_entry(data) or any(map(is_entry, data.values())):
        convert_entry(draft)
    elif data.keys() >= {"algorithm", "env"}:
        raise draft.refusal((), "is a study already. Give it to check or run.")
    else:
        raise draft.refusal((), f"is neither {EXPECTED}.")


def _asked(path: Path, env: str | None, algorithm: str | None, overrides: Sequence[str]) -> Asked:
    given = overridden(path, {}, overrides).data
    if isinstance(other := given.get("env"), dict):
        other = other.get("id")
    if isinstance(given.get("algorithm"), str):
        algorithm = given["algorithm"]
    if algorithm is not None and algorithm.lower() not in ALGORITHMS:
        mend = suggest(algorithm, ALGORITHMS)
        raise InputError(f"--algorithm: nothing is imported for '{algorithm}'. {mend}")
    other = other if isinstance(other, str) else env
    inner = [f"{key}.{k}" for key, own in given.items() if isinstance(own, dict) for k in own]
    return Asked(env, other, algorithm and algorithm.lower(), given.get("steps"), (*given, *inner))


def _without_foreign_code(study: dict[str, Any], draft: Draft) -> dict[str, Any]:
    """Validating builds the environment, and that would run the wrappers that the file names."""
    study, made = deepcopy(study), draft.study["env"]
    named = made.get("wrappers", []) if isinstance(made, dict) else []
    if isinstance(study["env"], dict) and isinstance(study["env"].get("wrappers"), list):
        foreign = [name for name in map(_id, named) if "." in name]
        study["env"]["wrappers"] = [w for w in study["env"]["wrappers"] if _id(w) not in foreign]
    return study


def _id(wrapper: Any) -> Any:
    return wrapper.get("id") if isinstance(wrapper, dict) else wrapper


def _line(note: Note) -> int:
    return int(note.place.rpartition(":")[2]) if note.place else 0
