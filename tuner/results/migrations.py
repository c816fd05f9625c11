"""Converts study folders of formats 1 to 3 as they are read. No other code knows those formats.

The lines of those journals have no number and no checksum.
"""

import os
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from trainables.common.messages import Metrics
from tuner.results.events import FORMAT, Changed, Created, Event, Reopened
from tuner.results.version import File, Version, digest

LAST_OLD_FORMAT = 3
MAX_SECONDS_TO_WRITE = 2.0
RUNG = re.compile(r"at the rung of ([\d,]+) steps")
NESTED_FIELDS: dict[str, tuple[str, dict[str, Any]]] = {
    "created": ("study", {"name": str, "steps": int}),
    "trial": ("config", {"steps": int, "seed": int, "seeds": int, "objective": str | dict}),
    "report": ("metrics", {"score": object}),
    "confirmed": ("evidence", {"trial": int, "scores": list, "interval": object, "caveats": list}),
}
"""Checked beyond the event's class: with no checksum, only a line's shape shows damage."""
ALGORITHMS = ("dqn", "td3", "ddpg", "sac")
NOISE_TYPES = {"gaussian": "normal", "ou": "ornstein_uhlenbeck"}
MASKED_IN_GYMNASIUM = "Taxi"
SPACE_KEYS = {"choice", "value"}


def upgrade(data: dict[str, Any]) -> dict[str, Any]:
    """A line's JSON object in the current format. Raises an error if its shape shows damage."""
    kind, time = data["event"], data["time"]
    section, fields = NESTED_FIELDS.get(kind, ("", {}))
    if not all(isinstance(data[section][key], wanted) for key, wanted in fields.items()):
        raise ValueError(f"{section} is malformed")
    if kind == "created" and data["format"] <= LAST_OLD_FORMAT:
        changes = {"study": _upgrade_study(data["study"]), "ranks_by": "score"}
        return {"id": f"{int(time):x}"} | data | changes
    if kind == "retrial":
        return data | {"event": "confirmation_run"}
    if kind == "ended" and (rung := RUNG.search(data["reason"])):
        return {"rung": int(rung[1].replace(",", ""))} | data
    return data


def infer_format(event: Event | None) -> int:
    """The format of a journal that has lost its first line, from its next event."""
    return LAST_OLD_FORMAT if event and event.seq is None else FORMAT


def _upgrade_study(study: dict[str, Any]) -> dict[str, Any]:
    """Searched keys and the baseline were stored as typed, in spellings that are now refused."""
    algorithm = study.get("algorithm")
    built_in = not isinstance(algorithm, str) or ":" not in algorithm
    study = dict(_respell(study, "", built_in))
    if isinstance(algorithm, dict) and "choice" in algorithm:
        study["algorithm"] = {"choice": [_upgrade_algorithm(one) for one in algorithm["choice"]]}
    return study


def _upgrade_algorithm(option: Any) -> Any:
    """`{sac: {...}}`, and params beside `name`, become `{name, params}`."""
    if not isinstance(option, dict) or option.keys() & SPACE_KEYS:
        return option
    if "name" not in option:
        ((name, params),) = option.items()
        option = {"name": name, **(params or {})}
    beside = {key: value for key, value in option.items() if key not in ("name", "params")}
    params, built_in = beside | (option.get("params") or {}), option["name"].lower() in ALGORITHMS
    return {"name": option["name"], "params": _respell(params, "", built_in)}


def _respell(value: Any, key: str, built_in: bool) -> Any:
    """Converts `{Wrapper: {kwargs}}`, and a `built_in` learner's `nn.ReLU`, `gaussian` and `ou`."""
    key = next((part for part in reversed(key.split(".")) if not part.isdigit()), "")
    if isinstance(value, list):
        return [_respell(item, key, built_in) for item in value]
    if isinstance(value, dict) and key != "kwargs":
        if key == "wrappers" and len(value) == 1 and not value.keys() & {"id", *SPACE_KEYS}:
            ((name, kwargs),) = value.items()
            return {"id": name, "kwargs": kwargs or {}}
        return {k: _respell(v, key if k in SPACE_KEYS else k, built_in) for k, v in value.items()}
    if built_in and isinstance(value, str) and key == "activation_fn":
        return value.rpartition(".")[2].lower().replace("_", "").replace("leaky", "leaky_")
    if built_in and isinstance(value, str) and key == "noise_type":
        return NOISE_TYPES.get(value.lower(), value.lower().replace("-", "_"))
    return value


def initial_version(
    created: Created, copy: Path, code_folders: list[Path], working_dir: Path
) -> Version:
    """Old journals have no digests of the user's code, but their folders may have its modules."""
    if created.format > LAST_OLD_FORMAT:
        return Version()
    version = Version(roots={os.path.relpath(one, working_dir): "." for one in code_folders})
    for path in sorted(copy.rglob("*.py")) if code_folders else ():
        below = path.relative_to(copy)
        home = next((one for one in code_folders if (one / below).exists()), code_folders[0])
        name = os.path.relpath(home / below, working_dir)
        version.files[name] = File(sha256=digest(path) or "", copy=str(below), read=True)
    return version


def as_trained(config: dict[str, Any], format: int) -> dict[str, Any]:
    """A run's config, to train or play it. Old versions ignored action masks, and had no key.

    The record keeps it as it was stored, since few environments give a mask.
    """
    if format > LAST_OLD_FORMAT:
        return config
    return config | {"env": _unmasked(config["env"])}


def _unmasked(env: Any) -> Any:
    if isinstance(env, list):
        return [_unmasked(task) for task in env]
    env = {"id": env} if isinstance(env, str) else env
    if isinstance(env, dict) and env.get("action_mask") is None:
        return env | {"action_mask": False}
    return env


def as_exported(config: dict[str, Any], format: int, code: Path) -> dict[str, Any]:
    """`as_trained`, where there is a sign of a mask. An export builds no environment to be sure."""
    if format > LAST_OLD_FORMAT:
        return config
    envs = config["env"] if isinstance(config["env"], list) else [config["env"]]
    has_mask = any(MASKED_IN_GYMNASIUM in env["id"] for env in envs) or any(
        b"action_mask" in path.read_bytes() for path in code.rglob("*.py") if path.is_file()
    )
    return as_trained(config, format) if has_mask else config


def infer_inode(folder: Path, last_event: float) -> int:
    """The inode that an old journal lacks, or 0 for a copy, whose files postdate its events."""
    path = folder / "study.yaml"
    return folder.stat().st_ino if path.exists() and path.stat().st_ctime <= last_event else 0


def was_written_in_place(journal: Path, events: list[Event], others: Iterable[Path]) -> bool:
    """Whether this user wrote an old folder, with its `others` files, where it now lies.

    Old versions kept no list of what they wrote. But no archive or copy can set a file's ctime, so
    a file whose ctime is the time of the event that went with it was written here, at that time.
    """
    if any(event.seq is not None for event in events):
        return False
    opened = [event for event in events if isinstance(event, Created | Reopened | Changed)]
    witnesses = {journal: events[-1]} | {journal.with_name("study.yaml"): one for one in opened}
    latest = events[-1].time + MAX_SECONDS_TO_WRITE
    return all(path.stat().st_ctime < latest for path in others) and any(
        path.stat().st_uid == os.getuid()
        and abs(path.stat().st_ctime - event.time) < MAX_SECONDS_TO_WRITE
        for path, event in witnesses.items()
        if path.exists()
    )


def final_seed_metrics(seeds: int, metrics: Metrics) -> list[Metrics]:
    """For a training of formats 1 and 2, which journalled only means. A lone seed's are known."""
    names = ("last_10_average_returns", "eval_return")
    return [{name: metrics.get(name) if seeds == 1 else None for name in names}] * seeds


def omitted_seeds(scores: dict[str, Any]) -> int:
    """How many failed seeds a confirmed score omits. Only old confirmations omit any."""
    return len(set(scores["failed_seeds"]) - set(scores["seeds"])) if scores["seeds"] else 0
