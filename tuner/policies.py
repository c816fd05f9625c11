"""Finds a trial's weights in a study's folder, and makes a policy of them."""

import contextlib
import os
import sys
import warnings
from collections.abc import Iterator, Sequence
from copy import deepcopy
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tuner.errors import InputError
from tuner.report import words
from tuner.results import files
from tuner.results.record import StudyRecord, read_record
from tuner.results.trial_record import TrialRecord
from tuner.results.trust import consent, require, require_for_weights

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
    trust: bool = False,
    new_code: bool = False,
) -> "Policy":
    """The winner of a study or a training, or another `trial`, as a function of an observation.

    `seed` is one of that trial's, by default its first. `task` is a place in a list of them.
    `saved` names weights from along the way, such as `score-18`. `trust` lets it run the code and
    pickles of a folder that you did not write. `new_code` takes your code as it is now, where it
    has changed since training.
    """
    from tuner.stored_code import borrowing_code_of, restoring_imports

    record = read_record(Path(folder).expanduser())
    for notice in record.damage:
        warnings.warn(f"{record.folder}: {notice}", stacklevel=2)
    with consent(trust), _importing_as_from_here(), restoring_imports(record):
        policy = policy_of(record, find_trial(record, trial), seed, task, saved, (), new_code)
    if record.played and not new_code:
        warnings.warn(f"{record.folder}: {record.played}", stacklevel=2)
    record.folder = record.folder.resolve()  # the caller may change directory
    policy.its_code = partial(borrowing_code_of, record)
    return policy


@contextlib.contextmanager
def _importing_as_from_here() -> Iterator[None]:
    """In a notebook `sys.path` has the working directory, which a study's folder may choose."""
    places = [place for place, entry in enumerate(sys.path) if not entry]
    here = str(Path.cwd())
    sys.path[:] = (entry or here for entry in sys.path)
    try:
        yield
    finally:
        for place in places:
            sys.path[place] = ""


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
    new_code: bool = False,
) -> "Policy":
    """Afterwards `record.played` says which version of the code it is, if there are two."""
    from trainables.data import Misfit
    from trainables.policy import Policy
    from trainables.probe import probe
    from trainables.settings import SettingError
    from tuner.stored_code import choose_for_playing

    run = run_of(record, trial, seed, saved)
    seed = run.seeds[0] if seed is None else seed
    require(record)
    choose_for_playing(record, new_code)
    use_code_of(record)
    with contextlib.chdir(record.playing_dir):
        config = _config(record, run, overrides)
    config, prefix = _one_task(config, task, record.folder)
    alone = {"seed": seed, "seeds": 1, "start_from": None, "prefill": None}
    config, row = config.model_copy(update=alone), run.seeds.index(seed)
    tensors = _weights(path := weights_of(record, run, saved))
    if config.whole_trainer:
        require_for_weights(path, config.algorithm)
    weights = {
        name.removeprefix(prefix): values[row : row + 1]
        for name, values in tensors.items()
        if name.startswith(prefix)
    }
    try:
        with contextlib.chdir(record.playing_dir):
            probed = probe(config)
            try:
                return Policy(probed.config, weights)
            except Misfit:  # in formats 1 and 2, images and text in a Dict were plain numbers
                flat = config.first_env.model_copy(update={"flatten": True})
                return Policy(config.model_copy(update={"env": flat}), weights)
    except (SettingError, Misfit) as error:
        raise InputError(f"{record.folder}: trial {trial.id} cannot be played. {error}") from None


def use_code_of(record: StudyRecord) -> None:
    from tuner import stored_code

    stored_code.use_code_of(record)


def run_of(
    record: StudyRecord, trial: TrialRecord, seed: int | None, saved: str | None
) -> TrialRecord:
    """The trial, or the run that confirmed it: for its `seed`, or if its own weights are gone."""
    runs = [run for run in record.retrials if run.of == trial.id and _has_weights(record, run)]
    if seed is None:
        return trial if saved is not None or _has_weights(record, trial) or not runs else runs[-1]
    for run in (trial, *reversed(runs)):
        if seed in run.seeds:
            return run
    known = ", ".join(dict.fromkeys(str(one) for run in (trial, *runs) for one in run.seeds))
    raise InputError(f"{record.folder}: trial {trial.id} has no seed {seed}. It has {known}.")


def _has_weights(record: StudyRecord, run: TrialRecord) -> bool:
    sound = run.of is None or run.state == "completed"
    return sound and (files.trial_folder(record.folder, run.key) / files.WEIGHTS).is_file()


def _config(record: StudyRecord, trial: TrialRecord, overrides: Sequence[str]) -> "TrainingConfig":
    from pydantic import ValidationError

    from trainables.config import TrainingConfig
    from trainables.settings import SettingError
    from tuner.study.document import overridden
    from tuner.study.problems import problems_of
    from tuner.study.space import unescape

    path = files.trial_folder(record.folder, trial.key) / "config.yaml"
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
    path = files.saved_weights(files.trial_folder(record.folder, trial.key), saved)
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
