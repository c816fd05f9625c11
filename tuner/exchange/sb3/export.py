"""Exports a trial's configuration as a file that RL Zoo trains from."""

import os
import shlex
from contextlib import chdir, suppress
from pathlib import Path
from typing import Any

from trainables.common.settings import SettingError, listed
from trainables.training.weights import read_weights
from tuner.core.errors import InputError
from tuner.exchange.common.literals import as_python
from tuner.exchange.common.notes import Note, as_comments, section
from tuner.exchange.sb3.env import IGNORED_ENV_KEYS, Untrainable, ZooEnv, is_learner_only
from tuner.exchange.sb3.env_facts import env_facts
from tuner.exchange.sb3.names import SAME_KEYS
from tuner.exchange.sb3.params import NATURE_CNN, ZooParams
from tuner.exchange.sb3.target_updates import COUNT_RESTARTS, study_interval
from tuner.results.files import to_yaml
from tuner.results.record import StudyRecord
from tuner.results.trial_record import TrialRecord
from tuner.results.weights import run_of, weights_of
from tuner.space.plain import unescape

EXPAND = "__import__('pkgutil').resolve_name('trainables.envs.variables:expand')"
FRAME_STACK = "gymnasium.wrappers.FrameStackObservation"
ONLY_REWARDS = as_python({"norm_obs": False, "norm_reward": True})
UNSUPPORTED_KEYS = {
    "test_kwargs": "Zoo has one environment to evaluate on.",
    "start_from": "Zoo starts from new weights.",
    "prefill": "Zoo starts with an empty replay buffer.",
    "target_score": "Zoo trains for all of n_timesteps.",
}


def zoo_file(
    record: StudyRecord, trial: TrialRecord, path: Path
) -> tuple[str, list[str], list[Note]]:
    """Returns the text, a command for each task that expects it at `path`, and what is lost."""
    config = unescape(trial.config)
    algorithm, params = config["algorithm"], config["params"]
    entries, commands, spaces = dict[str, dict[str, Any]](), [], _stored_spaces(record, trial)
    dropped = [Note(k, why) for k, why in UNSUPPORTED_KEYS.items() if config.get(k) is not None]
    if spaces and spaces.get("masked") and not config["env"].get("action_mask"):
        dropped.append(Note("env.action_mask", "Stable-Baselines3 also takes forbidden actions."))
    try:
        if algorithm not in SAME_KEYS:
            raise Untrainable(f"{algorithm} is your own code")
        for place, given in enumerate(listed(config["env"])):
            with chdir(record.working_dir):
                env = ZooEnv(given, algorithm, params, env_facts(given, params, spaces))
            if env.id in entries:
                dropped.append(Note(f"env.{place}", f"repeats {env.id}. Zoo has one entry per id."))
                continue
            entries[env.id] = _entry(config, env, dropped)
            command = _command(config, given["id"], env, path, record.code_folders)
            commands.append(f"{command} {shlex.join(_eval_options(config, given, env, dropped))}")
    except Untrainable as cause:
        which = f"{record.folder}: RL Zoo could not train trial {trial.id}"
        raise InputError(f"{which}, because {cause}. --format yaml keeps all of it.") from None
    dropped = list(dict.fromkeys(dropped))
    title = f"Trial {trial.id} of the study {record.study['name']}, for RL Zoo. To train it:"
    header = [title, *(f"  {command}" for command in commands), *section("Not expressed", dropped)]
    return as_comments(header) + to_yaml(entries), commands, dropped


def _stored_spaces(record: StudyRecord, trial: TrialRecord) -> Any:
    """None if the weights are on a cluster, are of several tasks, or do not describe the spaces."""
    with suppress(InputError, SettingError):
        path = weights_of(record, run_of(record, trial, None, None), None)
        return None if record.address else read_weights(str(path), ()).about.get("spaces")


def _entry(config: dict[str, Any], env: ZooEnv, dropped: list[Note]) -> dict[str, Any]:
    given = config["params"] | ({} if env.convolves else {"conv_layers": NATURE_CNN})
    params = ZooParams(config["algorithm"], given)
    entry = {"policy": env.policy, "n_timesteps": config["steps"]} | env.entry | params.entry
    interval = entry.get("target_update_interval") if config["algorithm"] == "sac" else 1
    if study_interval(interval, entry, entry.get("n_envs", 1)) != interval:
        raise Untrainable(
            f"its target_update_interval is {interval}, and {COUNT_RESTARTS}. "
            "Train it with an interval that divides gradient_steps"
        )
    if env.convolves and params.features_dim != 512:
        key = "features_dim" if env.policy == "CnnPolicy" else "cnn_output_dim"
        params.policy_kwargs["features_extractor_kwargs"] = {key: params.features_dim}
    dropped += [*env.dropped, *params.dropped, *_avoid_sb3_errors(entry, env)]
    return entry | {"policy_kwargs": as_python(params.policy_kwargs)}


def _avoid_sb3_errors(entry: dict[str, Any], env: ZooEnv) -> list[Note]:
    """Removes or changes settings that are valid in a study but make Stable-Baselines3 raise."""
    dropped, n_envs = [], entry.get("n_envs", 1)
    every, is_ppo = entry.get("train_freq"), "n_epochs" in entry
    if n_envs > 1 and isinstance(every, list) and "episode" in every:
        del entry["n_envs"]
        why = f"is {n_envs}, and Stable-Baselines3 counts episodes with one environment only."
        dropped.append(Note("env.n_envs", why))
    if env.exclusive and entry.pop("n_envs", None):
        dropped.append(Note("env.n_envs", f"is {n_envs}, and Zoo's copies would share a process."))
    only_rewards = is_ppo and entry.get("normalize") == ONLY_REWARDS
    if "normalize" in entry and env.convolves and not only_rewards:
        del entry["normalize"]
        why = "Stable-Baselines3's CNN takes raw images, so Zoo normalises nothing."
        dropped.append(Note("params.normalize_*", why))
    elif "normalize" in entry and "frame_stack" in entry and not only_rewards:
        # Its replay would store single frames.
        stack = {FRAME_STACK: {"stack_size": entry.pop("frame_stack")}}
        entry["env_wrapper"] = [*entry.get("env_wrapper", ()), stack]
    if env.policy == "MultiInputPolicy" and not is_ppo and (n_steps := entry.pop("n_steps", 1)) > 1:
        why = f"is {n_steps}, and Stable-Baselines3 has only 1 for Dict observations."
        dropped.append(Note("params.n_steps", why))
    if "replay_buffer_class" in entry:
        least, given = (env.horizon or 0) * entry.get("n_envs", 1), entry["learning_starts"]
        why = f"is {given}, and HerReplayBuffer draws nothing before an episode has ended."
        if given < least:
            entry["learning_starts"] = least
            dropped.append(Note("params.learning_starts", f"{why} Zoo waits for {least}."))
        elif not least:
            dropped.append(Note("params.learning_starts", f"{why} Raise it if one is longer."))
    return dropped


def _eval_options(
    config: dict[str, Any], given: dict[str, Any], env: ZooEnv, dropped: list[Note]
) -> list[str]:
    """The options that make Zoo evaluate as the study did, or turn evaluation off if it cannot."""
    scored, wanted = config.get("eval_env") or given, config["eval"]
    if _shared_settings(scored) != _shared_settings(given):
        why = "differs from env in more than its kwargs, so the command turns Zoo's evaluation off."
        dropped.append(Note("eval_env", why))
        return ["--eval-freq", "-1"]
    if env.exclusive:
        why = "Zoo builds all copies in one process, so the command turns its evaluation off."
        dropped.append(Note("env.copies", why))
        return ["--eval-freq", "-1"]
    for key in (key for key in ("epsilon", "max_steps") if wanted.get(key)):
        dropped.append(Note(f"eval.{key}", "has no counterpart in RL Zoo."))
    options = ["--eval-episodes", str(wanted["episodes"])]
    options += ["--eval-freq", str(wanted["every"])] if wanted.get("every") else []
    own, trained = given.get("kwargs", {}), env.entry.get("env_kwargs", {})
    # Zoo gives an entry's kwargs to training alone.
    if kwargs := scored.get("kwargs", {}) | {k: v for k, v in trained.items() if k not in own}:
        options += ["--eval-env-kwargs", *_as_arguments(kwargs)]
    return options


def _as_arguments(kwargs: dict[str, Any]) -> list[str]:
    """Zoo evaluates each value as Python, which is the one place where it can read a variable."""
    return [
        f"{key}:{EXPAND}({ {key: value}!r}, ())[{key!r}]"
        if "${" in str(value)
        else f"{key}:{value!r}"
        for key, value in kwargs.items()
    ]


def _shared_settings(env: dict[str, Any]) -> dict[str, Any]:
    """The settings that Zoo's training and evaluation environments always share."""
    separate = ("kwargs", "n_envs", "schedules", *IGNORED_ENV_KEYS)
    wrappers = [one for one in env.get("wrappers", ()) if not is_learner_only(one)]
    return {key: env[key] for key in env if key not in separate} | {"wrappers": wrappers}


def _command(config: dict[str, Any], name: str, env: ZooEnv, path: Path, code: list[Path]) -> str:
    start = "python -m rl_zoo3.train"
    options = ["--algo", config["algorithm"], "--env", env.id, "--conf-file", str(path)]
    if env.unregistered:  # Zoo takes nothing but ids
        register = f"import gymnasium; gymnasium.register({env.id!r}, {name!r})"
        script = f"{register}; from rl_zoo3.train import train; train()".replace("'", '"')
        start = f"python -c {shlex.quote(script)}"
    elif env.package:
        options += ["--gym-packages", env.package]
    if "${" in str(kwargs := env.entry.get("env_kwargs", {})):
        options += ["--env-kwargs", *_as_arguments(kwargs)]
    if code:
        folders = os.pathsep.join(map(os.path.relpath, code))
        start = f"PYTHONPATH={shlex.quote(folders)} {start}"
    return f"{start} {shlex.join([*options, '--seed', str(config['seed'])])}"
