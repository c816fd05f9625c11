"""`import`: converts a W&B sweep or an RL Zoo entry to a study file."""

import json
from collections.abc import Sequence
from copy import deepcopy
from pathlib import Path
from typing import Any

from trainables.algorithms import ALGORITHMS
from trainables.common.code_paths import set_import_paths
from trainables.common.settings import suggest
from tuner.app.outputs import is_stream, write_output
from tuner.core.errors import InputError
from tuner.exchange.common.draft import Draft, ImportRequest
from tuner.exchange.common.notes import line_of
from tuner.exchange.common.reading import EXPECTED, read_source
from tuner.exchange.sweep.convert import convert_sweep
from tuner.exchange.sweep.program import convert_keeping_program
from tuner.exchange.zoo.convert import convert_entry, is_entry
from tuner.study.file.document import Document, overridden
from tuner.study.file.dotted_keys import keys_of
from tuner.study.load import study_of


def import_study(
    file: Path,
    output: Path | None,
    env: str | None,
    algorithm: str | None,
    overrides: Sequence[str],
    keep_program: bool = False,
) -> Draft:
    path = file.expanduser()
    draft = Draft(read_source(path), _parse_request(path, env, algorithm, overrides))
    home = output.parent if output and not is_stream(output) else Path.cwd()
    folders = [home.resolve(), Path.cwd()]
    set_import_paths(folders)
    if not keep_program:
        _convert(draft)
    elif env or algorithm or "parameters" not in draft.source.data:
        raise InputError("--keep-program: takes a W&B sweep, and neither --env nor --algorithm.")
    else:
        convert_keeping_program(draft, folders[0])
    # Through JSON, so that no two places share a value and `Code` becomes plain text.
    document = overridden(path, json.loads(json.dumps(draft.study)), overrides)
    study, places = document.data, document.places | draft.places
    for override in overrides:
        keys = keys_of(override)
        places |= {key: f"--set {override}" for key in places if key[: len(keys)] == keys}
    errors = [draft.source.error(draft.problems)] if draft.problems else []
    try:
        study_of(Document(path, _without_untrusted_code(study, draft), places), folders)
    except InputError as error:
        errors.append(error)
    if errors:
        raise InputError("\n".join(map(str, errors)))
    if isinstance(study.get("env"), dict) and study["env"].keys() == {"id"}:
        study["env"] = study["env"]["id"]
    draft.study = study
    for notes in (draft.dropped, draft.notes):
        notes[:] = sorted(dict.fromkeys(notes), key=lambda note: line_of(note.place))
    if output:
        write_output(output, draft.text, new=True)
    return draft


def _convert(draft: Draft) -> None:
    data = draft.source.data
    if draft.source.path.suffix == ".py":
        draft.note((), "the dictionary is read as written, and no code is run.", "Python")
    if "parameters" in data:
        convert_sweep(draft)
    elif data.keys() >= {"algo", "env", "log_folder"}:
        fix = f"Import the config.yml beside it, with --algorithm {data['algo']}."
        raise draft.error((), f"holds the command line of an RL Zoo run, and no entry. {fix}")
    elif is_entry(data) or any(map(is_entry, data.values())):
        convert_entry(draft)
    elif data.keys() >= {"algorithm", "env"}:
        raise draft.error((), "is a study already. Give it to check or run.")
    else:
        raise draft.error((), f"is neither {EXPECTED}.")


def _parse_request(
    path: Path, env: str | None, algorithm: str | None, overrides: Sequence[str]
) -> ImportRequest:
    given = overridden(path, {}, overrides).data
    if isinstance(other := given.get("env"), dict):
        other = other.get("id")
    if isinstance(given.get("algorithm"), str):
        algorithm = given["algorithm"]
    if algorithm is not None and (algorithm := algorithm.lower()) not in ALGORITHMS:
        fix = suggest(algorithm, ALGORITHMS)
        raise InputError(f"--algorithm: unknown '{algorithm}'. {fix}")
    other = other if isinstance(other, str) else env
    inner = [f"{key}.{k}" for key, own in given.items() if isinstance(own, dict) for k in own]
    return ImportRequest(env, other, algorithm, given.get("steps"), (*given, *inner))


def _without_untrusted_code(study: dict[str, Any], draft: Draft) -> dict[str, Any]:
    """Leaves out the file's own wrappers, as validation builds the environment and runs them."""
    study, result = deepcopy(study), draft.study.get("env")
    named = result.get("wrappers", []) if isinstance(result, dict) else []
    if isinstance(study.get("env"), dict) and isinstance(study["env"].get("wrappers"), list):
        untrusted = [name for name in map(_wrapper_id, named) if "." in name]
        wrappers = study["env"]["wrappers"]
        wrappers[:] = [one for one in wrappers if _wrapper_id(one) not in untrusted]
    return study


def _wrapper_id(wrapper: Any) -> Any:
    return wrapper.get("id") if isinstance(wrapper, dict) else wrapper
