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

from tuner.core.errors import InputError
from tuner.results import files
from tuner.results.reader import read_record
from tuner.results.record import StudyRecord
from tuner.results.trial_record import TrialRecord
from tuner.results.trust import consent, require, require_for_weights
from tuner.results.weights import find_trial, how_to_retrain, run_of, weights_of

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
    from tuner.engine.stored_code import borrowing_code_of, restoring_imports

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
    from trainables.common.data import Misfit
    from trainables.common.settings import SettingError
    from trainables.policy import Policy
    from trainables.training.probe import probe
    from tuner.engine.stored_code import choose_for_playing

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
    from tuner.engine import stored_code

    stored_code.use_code_of(record)


def _config(record: StudyRecord, trial: TrialRecord, overrides: Sequence[str]) -> "TrainingConfig":
    from pydantic import ValidationError

    from trainables.common.settings import SettingError
    from trainables.config import TrainingConfig
    from tuner.space.space import unescape
    from tuner.study.file.document import overridden
    from tuner.study.file.problems import problems_of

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


def _weights(path: Path) -> dict[str, Any]:
    from safetensors import SafetensorError
    from safetensors.numpy import load

    try:
        return load(path.read_bytes())
    except SafetensorError:
        raise InputError(f"{path}: is damaged. {how_to_retrain(path)}") from None
