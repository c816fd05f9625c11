"""Converts an entry of an RL Zoo file to a study."""

import math
import re
from typing import Any

from trainables.common.settings import KeyPath
from tuner.exchange.common import algorithms, environments
from tuner.exchange.common.draft import Draft
from tuner.exchange.common.literals import IS_CODE, from_python, holds_code, is_number
from tuner.exchange.common.notes import no_counterpart
from tuner.exchange.sb3.names import SAME_KEYS, SCHEDULE_KEYS, study_spelling
from tuner.exchange.sb3.target_updates import INTERVAL, import_intervals
from tuner.exchange.zoo import options, wrappers
from tuner.study.file.document import read_limited

GENERIC_ENTRIES = ("atari", "default")
POLICIES = ("MlpPolicy", "CnnPolicy", "MultiInputPolicy")
YAML_BOOLEANS = {"yes": True, "on": True, "no": False, "off": False}  # Zoo reads YAML 1.1
MAX_LISTED = 40
DEFAULT_STEPS = 1_000_000  # as in Zoo's default entries
SDE_KEYS = ("use_sde", "use_sde_at_warmup", "sde_sample_freq")
UNSUPPORTED_KEYS = {
    **dict.fromkeys(SDE_KEYS, "state-dependent exploration is only in PPO."),
    "optimize_memory_usage": "replay keeps each observation once in any case.",
    "callback": "callbacks are Stable-Baselines3's own.",
    "vec_env_wrapper": "these wrap Stable-Baselines3's own vector environments.",
    "policy": "a custom policy has no counterpart. The default networks are used.",
}
LEGACY_KEYS = {
    "target_network_update_freq": "target_update_interval",
    "double_q": "double",
    "prioritized_replay": "replay.name",
    "prioritized_replay_alpha": "replay.alpha",
    "prioritized_replay_beta0": "replay.beta",
}
"""The original RL Zoo used Stable-Baselines, whose DQN had other names and defaults."""
LEGACY_DEFAULTS = {
    "learning_rate": 5e-4,
    "buffer_size": 50_000,
    "learning_starts": 1000,
    "train_freq": 1,
    "target_update_interval": 500,
    "exploration_final_eps": 0.02,
    "double": True,
    "dueling": True,
}


def is_entry(data: Any) -> bool:
    return isinstance(data, dict) and bool(data.keys() & {"n_timesteps", "policy"})


def convert_entry(draft: Draft) -> None:
    at, entry, env = _select_entry(draft)
    draft.origin = f"RL Zoo's entry {at[0]}" if at else "RL Zoo's settings"
    draft.put("env.id", environments.resolve_id(env, draft, at), at)
    algorithm = algorithms.choose(draft, _hints(draft), entry.keys())
    draft.put("algorithm", algorithm, at)
    if "n_timesteps" not in entry and draft.request.steps is None:
        draft.note(at, f"the entry has no n_timesteps, so they are {DEFAULT_STEPS:,}.", "steps")
    draft.put("steps", _as_count(entry.get("n_timesteps", DEFAULT_STEPS)), (*at, "n_timesteps"))
    for key, value in entry.items():
        if value is not None and key != "n_timesteps":
            _convert_key(draft, (*at, key), YAML_BOOLEANS.get(str(value).lower(), value), entry)
    if algorithm in ("td3", "ddpg") and entry.get("noise_type") is None:
        draft.put("params.noise_std", 0, at)
        draft.note(at, "is 0 rather than 0.1, as Zoo adds none without a noise_type.", "noise_std")
    params = draft.study.get("params", {})
    if algorithm == "sac" and INTERVAL in params and f"params.{INTERVAL}" not in draft.request.keys:
        (params[INTERVAL],) = import_intervals(draft, (*at, INTERVAL), [params[INTERVAL]], params)
    if algorithm == "dqn" and entry.keys() & LEGACY_KEYS.keys():
        _add_legacy_defaults(draft, at)
    if environments.is_atari_id(draft.study["env"]["id"]):
        wrappers.convert_frames(draft, at, entry)


def _convert_key(draft: Draft, at: KeyPath, value: Any, entry: dict[str, Any]) -> None:
    key, algorithm = str(at[-1]), draft.study["algorithm"]
    noisy = algorithm in ("td3", "ddpg") and entry.get("noise_type") is not None
    if key == "env_wrapper":
        wrappers.convert_wrappers(draft, at, value)
    elif key == "policy_kwargs":
        options.convert_policy(draft, at, value)
    elif key == "normalize":
        options.convert_normalize(draft, at, value, entry.get("gamma"))
    elif key == "replay_buffer_class":
        options.convert_buffer(draft, at, value, entry.get("replay_buffer_kwargs"))
    elif key == "replay_buffer_kwargs" and entry.get("replay_buffer_class"):
        return
    elif key == "env_kwargs":
        options.convert_kwargs(draft, at, value)
    elif holds_code(value):
        draft.drop(at, IS_CODE)
    elif key in ("n_envs", "frame_stack"):
        draft.put(f"env.{key}", value, at)
    elif key in SAME_KEYS[algorithm] and isinstance(value, str) and value.startswith("lin_"):
        draft.put(f"params.{key}", from_python(value.removeprefix("lin_")), at)
        if key in SCHEDULE_KEYS:
            draft.put(f"params.{SCHEDULE_KEYS[key]}", "linear", at)
        else:
            draft.note(at, "has no schedule here, so it keeps its first value.")
    elif key in SAME_KEYS[algorithm] and (why := algorithms.other_meaning(key, algorithm, entry)):
        draft.drop(at, why)
    elif key == "clip_range_vf" and algorithm == "ppo" and is_number(value) and value < 0:
        return  # Zoo's way to switch it off
    elif key in SAME_KEYS[algorithm] or (noisy and key in ("noise_type", "noise_std")):
        unlimited = key == "max_grad_norm" and value == math.inf
        draft.put(f"params.{key}", None if unlimited else study_spelling(key, _as_count(value)), at)
    elif key in LEGACY_KEYS and algorithm == "dqn":
        if key == "prioritized_replay":
            value = "proportional" if value else "uniform"
        draft.put(f"params.{LEGACY_KEYS[key]}", _as_count(value), at)
        draft.renamed(key, LEGACY_KEYS[key])
    elif key in UNSUPPORTED_KEYS:
        if value and value not in POLICIES:
            draft.drop(at, UNSUPPORTED_KEYS[key])
    else:
        known = {*SAME_KEYS[algorithm], "policy_kwargs", "env_wrapper", "normalize", "n_envs"}
        draft.drop(at, no_counterpart(key, known, f" in {algorithm}"))


def _add_legacy_defaults(draft: Draft, at: KeyPath) -> None:
    missing = [key for key in LEGACY_DEFAULTS if key not in draft.study.get("params", {})]
    for key in missing:
        draft.put(f"params.{key}", LEGACY_DEFAULTS[key], at)
    if missing:
        message = f"the entry is for the original Zoo, so {', '.join(missing)} have its defaults."
        draft.note(at, message, "params")


def _select_entry(draft: Draft) -> tuple[KeyPath, dict[str, Any], str]:
    """Returns the path and entry that Zoo would use for the environment, and the environment."""
    data, request = draft.source.data, draft.request
    if is_entry(data):
        folder = draft.source.path.resolve().parent.name
        if env := request.env or (folder if re.search(r"-v\d+$", folder) else None):
            return (), data, env
        raise draft.error((), "names no environment. Give --env ID.")
    names = [name for name, entry in data.items() if is_entry(entry)]
    listed = ", ".join(names[:MAX_LISTED]) + ", ..." * (len(names) > MAX_LISTED)
    wanted = request.entry or request.env or (names[0] if len(names) == 1 else None)
    if wanted is None:
        raise draft.error((), f"has {len(names)} entries. Pick one with --env: {listed}.")
    if (env := request.env or wanted) in GENERIC_ENTRIES:
        example = "PongNoFrameskip-v4" if env == "atari" else "ID"
        raise draft.error((env,), f"{env} serves many environments. Name one: --env {example}.")
    wanted = wanted.rpartition(":")[2]
    if wanted not in names:
        game = environments.is_atari_id(wanted) and "atari" in names
        versions = [name for name in names if _unversioned(name) == _unversioned(wanted)]
        matching = ["atari"] * game + versions + ["default"] * ("default" in names)
        if not matching:
            fix = f"Pick one with --env: {listed}. To use it elsewhere, add --set env.id=ID."
            raise draft.error((), f"has no entry for {wanted}. {fix}")
        message = f"there is no entry for {wanted}, so this is the one for {matching[0]}."
        draft.note((wanted := matching[0],), message, "env")
    return (wanted,), data[wanted], env


def _unversioned(name: str) -> str:
    return re.sub(r"-v\d+$", "", name).lower()


def _hints(draft: Draft) -> list[tuple[KeyPath, str]]:
    """Zoo shows the algorithm in the file's name, or in the folders of a run's logs."""
    path = draft.source.path.resolve()
    commands = re.findall(r"--algo[ =]\w+", read_limited(path).decode(errors="ignore"))[:1]
    logs = [one.name for one in path.parents[2:3] if path.name == "config.yml"]
    return [((), text) for text in (*commands, path.name, *logs)]


def _as_count(value: Any) -> Any:
    """`!!float 1e6` is how Zoo writes a count."""
    return int(value) if isinstance(value, float) and value > 1 and value.is_integer() else value
