"""Finds a trial's weights in a study's folder, and makes a policy of them."""

import contextlib
import os
from collections.abc import Sequence
from copy import deepcopy
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tuner.errors import InputError
from tuner.report import words
from tuner.results import files
from tuner.results.record import StudyRecord, read_record
from tuner.results.trial_record import TrialRecord

if TYPE_CHECKING:
    from trainables.config import TrainingConfig
    from trainables.policy import Policy

CHANGEABLE = ("env", "eval_env", "eval")


def load_policy(
    folder: str | os.PathLike[str],
    *,
    trial: int | None = None,
    seed: int | None = None,
    task: int | None = None,
    saved: str | None = None,
) -> "Policy":
    """The winner of a study or a training, or another `trial`, as a function of an observation.

    `seed` is one of that trial's, by default its first. `task` is a place in a list of them.
    `saved` names weights from along the way, such as `score-18`.
    """
    record = read_record(Path(folder).expanduser())
    return policy_of(record, find_trial(record, trial), seed, task, saved)


def find_trial(record: StudyRecord, number: int | None) -> TrialRecord:
    if number is None and record.trials and not record.is_search:
        return record.trials[0]
    if number is None:
        if (best := record.best()) is None:
            raise InputError(f"{record.folder}: no trial has a score that can win. Name a trial.")
        return best
    if not 0 <= number < len(record.trials):
        there = f"0 to {len(record.trials) - 1}" if record.trials else "none yet"
        raise InputError(f"{record.folder}: has no trial {number}. Its trials are {there}.")
    return record.trials[number]


def policy_of(
    record: StudyRecord,
    trial: TrialRecord,
    seed: int | None,
    task: int | None,
    saved: str | None,
    overrides: Sequence[str] = (),
) -> "Policy":
    from trainables.data import Misfit
    from trainables.policy import Policy
    from trainables.probe import probe
    from trainables.settings import SettingError

    seed = trial.seeds[0] if seed is None else seed
    if seed not in trial.seeds:
        known = ", ".join(map(str, trial.seeds))
        raise InputError(f"{record.folder}: trial {trial.id} has no seed {seed}. It has {known}.")
    use_code_of(record)
    config, prefix = _one_task(_config(record, trial, overrides), task, record.folder)
    alone = {"seed": seed, "seeds": 1, "start_from": None, "prefill": None}
    config, row = config.model_copy(update=alone), trial.seeds.index(seed)
    weights = {
        name.removeprefix(prefix): values[row : row + 1]
        for name, values in _weights(weights_of(record, trial, saved)).items()
        if name.startswith(prefix)
    }
    try:
        with contextlib.chdir(record.working_dir):
            probed = probe(config)
            try:
                return Policy(probed.config, weights)
            except Misfit:  # in formats 1 and 2, images and text in a Dict were plain numbers
                flat = config.first_env.model_copy(update={"flatten": True})
                return Policy(config.model_copy(update={"env": flat}), weights)
    except (SettingError, Misfit) as error:
        raise InputError(f"{record.folder}: trial {trial.id} cannot be played. {error}") from None


def use_code_of(record: StudyRecord) -> None:
    from trainables.envs.lookup import set_import_paths

    set_import_paths(record.import_paths)


def _config(record: StudyRecord, trial: TrialRecord, overrides: Sequence[str]) -> "TrainingConfig":
    from pydantic import ValidationError

    from trainables.config import TrainingConfig
    from trainables.settings import SettingError
    from tuner.study.document import overridden
    from tuner.study.problems import problems_of
    from tuner.study.space import unescape

    path = files.trial_folder(record.folder, trial.id) / "config.yaml"
    document = overridden(path, deepcopy(trial.config), overrides)
    keys = {one.partition("=")[0].strip().split(".")[0] for one in overrides}
    mend = f"cannot be changed for a trained policy. Only these can: {', '.join(CHANGEABLE)}."
    if refused := [SettingError((key,), mend) for key in keys if key not in CHANGEABLE]:
        raise document.error(refused)
    if "env" in keys and "eval_env" in trial.config:
        raise document.error([SettingError(("env",), "is not what is played. Set eval_env.")])
    try:
        return TrainingConfig.model_validate(unescape(document.data))
    except ValidationError as error:
        raise document.error(problems_of(error)) from None


def _one_task(
    config: "TrainingConfig", task: int | None, folder: Path
) -> tuple["TrainingConfig", str]:
    """With what the names of its weights begin with."""
    if not config.tasks and not task:
        return config, ""
    if task is None or not 0 <= task < len(config.tasks):
        known = ", ".join(f"{place} ({env.id})" for place, env in enumerate(config.envs))
        raise InputError(f"{folder}: has a policy for each task. Name the task: {known}.")
    return config.by_task()[task], f"task_{task}."


def weights_of(record: StudyRecord, trial: TrialRecord, saved: str | None) -> Path:
    path = files.saved_weights(files.trial_folder(record.folder, trial.id), saved)
    if path.is_file():
        return path
    if saved is not None:
        names = sorted(one.stem.removeprefix("weights-") for one in path.parent.glob("weights-*"))
        there = f"It has {', '.join(names)}" if names else "Only a study with save_weights has any"
        raise InputError(f"{record.folder}: trial {trial.id} saved no '{saved}'. {there}.")
    cause = "are kept for the leading trials only, once they have ended"
    raise InputError(f"{path}: is not there, as weights {cause}. {_retraining(path)}")


def _weights(path: Path) -> dict[str, Any]:
    from safetensors import SafetensorError
    from safetensors.numpy import load

    try:
        return load(path.read_bytes())
    except SafetensorError:
        raise InputError(f"{path}: is damaged. {_retraining(path)}") from None


def _retraining(weights: Path) -> str:
    return f"To train it again: {words.command('train', weights.with_name('config.yaml'))}"
