"""Running a study from Python, and its trials as a table."""

import contextlib
import json
import os
import signal
import subprocess
import sys
import tempfile
from collections import deque
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tuner.app.session import Session
from tuner.core.errors import InputError, TunerError
from tuner.engine.stop_requests import StopRequests
from tuner.report.documents import status_document
from tuner.report.text.display import ConsoleDisplay
from tuner.results.reader import read_curves, read_record
from tuner.results.trust import consent

if TYPE_CHECKING:
    from pandas import DataFrame

COLUMNS = ("state", "score", "steps", "seconds", "origin", "seeds", "reason")
LINES_OF_AN_ERROR = 40


def run_study(
    study: str | os.PathLike[str] | Mapping[str, Any],
    *,
    out: str | os.PathLike[str] | None = None,
    overrides: Mapping[str, Any] | None = None,
    address: str | None = None,
    local: bool = False,
    resume: bool = False,
    quiet: bool = False,
    trust: bool = False,
) -> "DataFrame":
    """Does what `tuner run` does, and returns `load_trials` of the study's folder.

    `study` is a file, the name of a bundled study, or what a file would hold. `overrides` has
    dotted keys, as `--set` has. Raises `TunerError` for bad input, or if no trial can win.
    With `local` it runs in this process, one trial at a time, without Ray.
    `trust` lets it run the code and pickles of a study's folder that you did not write.
    """
    sets = [f"{key}={_json(value)}" for key, value in (overrides or {}).items()]
    folder = None if out is None else Path(out).expanduser()
    with tempfile.TemporaryDirectory(prefix="tuner-") as scratch:
        if isinstance(study, Mapping):
            written = Path(scratch, "study.yaml")
            written.write_text(_json(_beside_the_caller(study)), encoding="utf-8")
            study = written
        if local:
            session = Session(ConsoleDisplay(True, quiet), _Interrupts(), address, local)
            try:
                with consent(trust):
                    return load_trials(_run_here(session, os.fspath(study), folder, sets, resume))
            except InputError as error:
                raise InputError(str(error).replace(f"{scratch}{os.sep}", "")) from None
        options = [f"--set={one}" for one in sets] + [f"--out={folder}"] * bool(folder)
        options += [f"--address={address}"] * bool(address)
        options += ["--resume"] * resume + ["--trust"] * trust
        return load_trials(_run_in_child([*options, "--", os.fspath(study)], Path(scratch), quiet))


def load_trials(folder: str | os.PathLike[str]) -> "DataFrame":
    """A row for each trial of a running or finished study, indexed by its id.

    Beside its state and score it has `params.KEY` for each searched key, and its latest metrics.
    In a study with constraints, `feasible` says whether it keeps them.
    `attrs` holds the rest of `tuner status --json`, such as `best` and `folder`.
    """
    import pandas

    status = status_document(read_record(Path(folder).expanduser()))
    trials, best = status.pop("trials"), status["best"] and status["best"]["trial"]
    rows = [
        {key: trial[key] for key in COLUMNS}
        | {"best": trial["id"] == best}
        | ({"feasible": trial["feasible"]} if status["constraints"] else {})
        | {f"params.{key}": _hashable(value) for key, value in trial["searched"].items()}
        | trial["metrics"]
        for trial in trials
    ]
    ids = pandas.Index([trial["id"] for trial in trials], name="id")
    table = pandas.DataFrame(rows, ids, None if rows else [*COLUMNS, "best"])
    metrics = {"score", *(name for trial in trials for name in trial["metrics"])}
    table = table.astype(dict.fromkeys(metrics, float))
    table.attrs.update(status.items())
    return table


def load_curves(folder: str | os.PathLike[str]) -> "DataFrame":
    """A row for each report of each trial's seeds: `trial`, `seed`, `steps` and the metrics."""
    import pandas

    keys, rows = ["trial", "seed", "steps"], list(read_curves(Path(folder).expanduser()))
    table = pandas.DataFrame(rows, columns=None if rows else [*keys, "score"])
    return table.astype({name: float for name in table.columns if name not in keys})


def _hashable(value: Any) -> Any:
    """So that its column can be grouped by."""
    if isinstance(value, list):
        return tuple(map(_hashable, value))
    return json.dumps(value) if isinstance(value, dict) else value


def _beside_the_caller(study: Mapping[str, Any]) -> dict[str, Any]:
    """Code is looked for beside the caller, as it would be beside a file. A command starts here."""
    given = study.get("import_path", [])
    folders = [*(given if isinstance(given, list | tuple) else [given])]
    folders.append(Path.cwd() if "command" in study else sys.path[0])
    return {**study, "import_path": [Path(folder).resolve() for folder in folders]}


def _json(value: Any) -> str:
    def plain(odd: Any) -> Any:
        if isinstance(odd, os.PathLike):
            return os.fspath(odd)
        if isinstance(odd, Mapping | range):
            return dict(odd) if isinstance(odd, Mapping) else list(odd)
        if hasattr(odd, "tolist"):
            return odd.tolist()
        raise InputError(f"{odd!r} cannot be part of a study. Name code as 'module:attribute'.")

    return json.dumps(value, default=plain, indent=1, ensure_ascii=False)


class _Interrupts(StopRequests):
    """Takes Ctrl-C, or a notebook's stop button, as a request to save and stop."""

    def listen(self) -> None:
        with contextlib.suppress(ValueError):  # only the main thread has signals
            signal.signal(signal.SIGINT, self.on_signal)

    def on_signal(self, number: int, frame: object) -> None:
        signal.signal(signal.SIGINT, signal.default_int_handler)  # a second one does not wait
        super().on_signal(number, frame)


def _run_here(
    session: Session, study: str, out: Path | None, sets: list[str], resume: bool
) -> Path:
    from tuner.app.in_process import as_a_new_process
    from tuner.app.run import run

    handler = signal.getsignal(signal.SIGINT)
    try:
        with as_a_new_process():
            outcome = run(session, study, out, sets, resume)
    finally:
        with contextlib.suppress(ValueError, TypeError):  # or C code set it, and it is None
            signal.signal(signal.SIGINT, handler)
    session.display.conclude(outcome.record, outcome.stopped)
    outcome.raise_if_failed()
    if stopped := outcome.stopped:
        raise KeyboardInterrupt if stopped.number == signal.SIGINT else TunerError(str(stopped))
    return outcome.record.folder


def _run_in_child(arguments: list[str], scratch: Path, quiet: bool) -> str:
    """A process of its own keeps Ray's switches and signal handlers out of the caller's."""
    command = [sys.executable, "-m", "tuner", "run", "--json", *arguments]
    said: deque[str] = deque(maxlen=LINES_OF_AN_ERROR)
    with (
        (scratch / "answer").open("w+") as answer,
        subprocess.Popen(
            command,
            stdin=subprocess.DEVNULL,
            stdout=answer,
            stderr=subprocess.PIPE,
            text=True,
            errors="replace",
        ) as child,
    ):
        try:
            for line in child.stderr or ():
                said.append(line.replace(f"{scratch}{os.sep}", ""))
                print("" if quiet else line, end="", file=sys.stderr, flush=True)
        except KeyboardInterrupt:
            child.send_signal(signal.SIGINT)  # within a second of a terminal's, the two are one
            print(child.communicate()[1], end="", file=sys.stderr)
            raise
        if status := child.wait():
            raise (InputError if status == InputError.exit_status else TunerError)(
                "".join(said).strip()
            )
        answer.seek(0)
        return str(json.load(answer)["folder"])
