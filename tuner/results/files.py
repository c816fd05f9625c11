"""The files of a study folder beside its journal."""

import contextlib
import csv
import io
import json
import sys
from collections.abc import Sequence
from functools import lru_cache
from itertools import count
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.representer import RoundTripRepresenter

from tuner.core.errors import InputError
from tuner.results import journal

RUNS = Path("runs")
STUDY = "study.yaml"
BEST = "best.yaml"
WEIGHTS = "weights.safetensors"
WORKSPACE = "workspace"
EPISODES = "episodes.csv"
TAG = "tag:yaml.org,2002:"
Episodes = Sequence[Sequence[Sequence[float]]]
"""For each seed, the step, the return and perhaps the task of each episode."""


def new_study_folder(out: Path | None, name: str) -> Path:
    """`out`, which must be new or empty, or else the first free one of runs/name, runs/name-2..."""
    try:
        if out is not None:
            out.mkdir(parents=True, exist_ok=True)
            refuse_if_used(out)
            return out
        RUNS.mkdir(exist_ok=True)
        for number in count(1):
            folder = RUNS / (name if number == 1 else f"{name}-{number}")
            with contextlib.suppress(FileExistsError):
                folder.mkdir()
                break
        return folder
    except OSError as error:
        place = error.filename
        raise InputError(f"{place}: cannot be made: {error.strerror}. Use another --out.") from None


def refuse_if_used(out: Path) -> None:
    """Refuses a folder that has files which a study would overwrite."""
    if journal.exists(out):
        raise InputError(
            f"{out}: already holds a study, and a study is never overwritten. "
            "Give --out a new folder, or continue it with resume."
        )
    for name in (STUDY, BEST, "trials"):
        if (out / name).exists():
            raise InputError(
                f"{out}: already holds {name}, and a study is never overwritten. "
                "Give --out a new folder."
            )


def trial_folder(folder: Path, trial: int | str) -> Path:
    """The folder of a trial, of a confirmation run such as `c3`, or of an ablation's, `a3`."""
    if isinstance(trial, str):
        return (
            folder / ("ablation" if trial[0] == "a" else "confirmation") / f"{int(trial[1:]):04d}"
        )
    return folder / "trials" / f"{trial:04d}"


class _Representer(RoundTripRepresenter):
    """Writes what YAML 1.1 readers, such as PyYAML, understand too: 1.0e-05, and 'no' quoted."""

    def ignore_aliases(self, data: Any) -> bool:
        return True

    def represent_data(self, data: Any) -> Any:
        match data:
            case None:
                return self.represent_scalar(f"{TAG}null", "null")
            case float() if "e" in (text := repr(data)) and "." not in text:
                return self.represent_scalar(f"{TAG}float", text.replace("e", ".0e"))
            case str() if data.lower() in ("y", "yes", "n", "no", "on", "off"):
                return self.represent_scalar(f"{TAG}str", data, "'")
            case list() if type(data) is list and not any(isinstance(one, dict) for one in data):
                return self.represent_sequence(f"{TAG}seq", data, flow_style=True)
        return super().represent_data(data)


def to_yaml(data: dict[str, Any]) -> str:
    yaml, text = YAML(), io.StringIO()
    yaml.Representer = _Representer
    yaml.width = sys.maxsize
    yaml.dump(data, text)
    return text.getvalue()


def json_to_yaml(data: dict[str, Any], indent: str = "") -> str:
    """`to_yaml` for what JSON holds. It reuses the lines that one trial shares with the last."""
    parts = []
    for key, value in data.items():
        is_section = isinstance(value, dict) and bool(value)
        entry = _entry(json.dumps({key: {} if is_section else value}), indent)
        if is_section:
            entry = entry.removesuffix(" {}\n") + "\n" + json_to_yaml(value, indent + "  ")
        parts.append(entry)
    return "".join(parts)


@lru_cache(maxsize=20_000)  # a running trial's file is written again at its first report
def _entry(as_json: str, indent: str) -> str:
    return "".join(f"{indent}{line}\n" for line in to_yaml(json.loads(as_json)).split("\n")[:-1])


def append_episodes(
    folder: Path, seeds: Sequence[int], episodes: Episodes, tasks: bool, length: int | None
) -> int:
    """Returns the file's new length. Rows beyond `length` are not journalled, and are dropped."""
    path = folder / EPISODES
    with path.open("a", newline="") as file:
        if length != file.tell():
            file.seek(file.truncate(path.read_bytes()[:length].rfind(b"\n") + 1))
        writer = csv.writer(file, lineterminator="\n")
        if file.tell() == 0:
            writer.writerow(("seed", "step", "return", "task")[: 3 + tasks])
        for seed, own in zip(seeds, episodes, strict=True):
            writer.writerows((seed, *episode) for episode in own)
        return file.tell()


def read_returns(folder: Path, seeds: Sequence[int]) -> list[list[float]]:
    """Every episode's return, for each of `seeds`."""
    returns: dict[int, list[float]] = {seed: [] for seed in seeds}
    if (folder / EPISODES).exists():
        whole_lines = (folder / EPISODES).read_text().split("\n")[:-1]
        for row in csv.DictReader(whole_lines):
            returns[int(row["seed"])].append(float(row["return"]))
    return list(returns.values())
