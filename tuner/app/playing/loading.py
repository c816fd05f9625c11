"""Builds a policy from a trial's configuration and weights."""

import contextlib
from collections.abc import Sequence
from copy import deepcopy
from pathlib import Path

from pydantic import ValidationError
from safetensors import SafetensorError
from safetensors.numpy import load

from trainables.common.data import IncompatibleWeights
from trainables.common.settings import SettingError
from trainables.config import TrainingConfig
from trainables.policy import Policy
from trainables.training.migrations import with_flat_observations
from trainables.training.probe import probe
from tuner.app.policies import PolicyChoice
from tuner.core.errors import InputError
from tuner.engine.stored_code import choose_for_playing, use_code_of
from tuner.results.migrations import as_trained
from tuner.results.record import StudyRecord
from tuner.results.trial_record import TrialRecord
from tuner.results.trust import require, require_for_weights
from tuner.results.weights import find_trial, how_to_retrain, refuse_a_script, run_of, weights_of
from tuner.space.plain import unescape
from tuner.study.file.document import overridden
from tuner.study.file.dotted_keys import keys_of
from tuner.study.file.problems import problems_of

OVERRIDABLE = ("env", "eval_env", "eval")


def build_policy(record: StudyRecord, choice: PolicyChoice) -> tuple[int, Policy]:
    """Returns the trial's id too. If the code has changed, `record.played` says which is used."""
    refuse_a_script(record)
    trial = find_trial(record, choice.trial)
    run = run_of(record, trial, choice.seed, choice.saved)
    seed = run.seeds[0] if choice.seed is None else choice.seed
    require(record)
    choose_for_playing(record, choice.new_code)
    use_code_of(record)
    with contextlib.chdir(record.playing_dir):
        config = _load_config(record, run, choice.overrides)
    config, prefix = _select_task(config, choice.task, record.folder)
    single = {"seed": seed, "seeds": 1, "start_from": None, "prefill": None}
    config, row = config.model_copy(update=single), run.seeds.index(seed)
    path = weights_of(record, run, choice.saved)
    try:
        tensors = load(path.read_bytes())
    except SafetensorError:
        raise InputError(f"{path}: is damaged. {how_to_retrain(path)}") from None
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
                return trial.id, Policy(probed.config, weights)
            except IncompatibleWeights:
                return trial.id, Policy(with_flat_observations(config), weights)
    except (SettingError, IncompatibleWeights) as error:
        raise InputError(f"{record.folder}: trial {trial.id} cannot be played. {error}") from None


def _load_config(record: StudyRecord, run: TrialRecord, overrides: Sequence[str]) -> TrainingConfig:
    path = record.folder_of(run) / "config.yaml"
    document = overridden(path, deepcopy(run.config), overrides)
    keys = {keys_of(one)[0] for one in overrides}
    message = f"cannot be changed for a trained policy. Only these can: {', '.join(OVERRIDABLE)}."
    if refused := [SettingError((key,), message) for key in keys if key not in OVERRIDABLE]:
        raise document.error(refused)
    if "env" in keys and "eval_env" in run.config:
        raise document.error([SettingError(("env",), "is only for training here. Set eval_env.")])
    try:
        return TrainingConfig.model_validate(as_trained(unescape(document.data), record.format))
    except ValidationError as error:
        raise document.error(problems_of(error)) from None


def _select_task(
    config: TrainingConfig, task: int | None, folder: Path
) -> tuple[TrainingConfig, str]:
    """Returns the task's configuration, and the prefix of its weights' names."""
    if not config.tasks and not task:
        return config, ""
    if task is None or not 0 <= task < len(config.tasks):
        known = ", ".join(f"{index} ({env.id})" for index, env in enumerate(config.envs))
        raise InputError(f"{folder}: has a policy for each task. Name the task: {known}.")
    return config.by_task()[task], f"task_{task}."
