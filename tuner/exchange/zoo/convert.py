"""An entry of an RL Zoo file as a study."""

import math
import re
from typing import Any

from trainables.common.settings import KeyPath, SettingError
from tuner.exchange.common import algorithms, environments
from tuner.exchange.common.draft import Draft
from tuner.exchange.common.literals import Code, from_python, holds_code
from tuner.exchange.common.notes import no_counterpart
from tuner.exchange.common.reading import head
from tuner.exchange.common.spellings import respell
from tuner.exchange.sb3.names import SAME_KEYS
from tuner.exchange.sb3.target_updates import COUNTED_OTHERWISE, our_interval
from tuner.exchange.zoo.atari import carry_frames
from tuner.exchange.zoo.legacy import FIRST_ZOO_KEYS, carry_first_zoo_defaults, carry_first_zoo_key
from tuner.exchange.zoo.options import carry_buffer, carry_normalize, carry_policy, options_of
from tuner.exchange.zoo.wrappers import carry_wrappers

FALLBACKS = ("atari", "default")
POLICIES = ("MlpPolicy", "CnnPolicy", "MultiInputPolicy")
SWITCHES = {"yes": True, "on": True, "no": False, "off": False}  # Zoo reads YAML 1.1
MAX_LISTED = 40
USUAL_STEPS = 1_000_000  # those of Zoo's own default entries
SDE = "state-dependent exploration is not available here."
REASONS = {
    "use_sde": SDE,
    "use_sde_at_warmup": SDE,
    "sde_sample_freq": SDE,
    "optimize_memory_usage": "replay keeps each observation once in any case.",
    "callback": "callbacks are Stable-Baselines3's own.",
    "vec_env_wrapper": "these wrap Stable-Baselines3's own vector environments.",
    "policy": "a policy of one's own has no counterpart. The networks are the usual ones.",
}


def is_entry(data: Any) -> bool:
    return isinstance(data, dict) and bool(data.keys() & {"n_timesteps", "policy"})


def convert_entry(draft: Draft) -> None:
    at, entry, env = _pick(draft)
    draft.origin = f"RL Zoo's entry {at[0]}" if at else "RL Zoo's settings"
    draft.put("env.id", environments.usable(env, draft, at), at)
    algorithm = algorithms.choose(draft, _hints(draft), entry.keys())
    draft.put("algorithm", algorithm, at)
    if "n_timesteps" not in entry and draft.asked.steps is None:
        draft.note(at, f"the entry has no n_timesteps, so they are {USUAL_STEPS:,}.", "steps")
    draft.put("steps", _whole(entry.get("n_timesteps", USUAL_STEPS)), (*at, "n_timesteps"))
    for key, value in entry.items():
        if value is not None and key != "n_timesteps":
            _carry(draft, (*at, key), SWITCHES.get(str(value).lower(), value), entry)
    if algorithm in ("td3", "ddpg") and entry.get("noise_type") is None:
        draft.put("params.noise_std", 0, at)
        draft.note(at, "is 0, as Zoo adds none without a noise_type. Ours is 0.1.", "noise_std")
    if algorithm == "sac":
        _recount_target_updates(draft, (*at, "target_update_interval"))
    if algorithm == "dqn" and entry.keys() & FIRST_ZOO_KEYS.keys():
        carry_first_zoo_defaults(draft, at)
    if environments.is_a_game(draft.study["env"]["id"]):
        carry_frames(draft, at, entry)


def _recount_target_updates(draft: Draft, at: KeyPath) -> None:
    params, key = draft.study.get("params", {}), str(at[-1])
    if key not in params or f"params.{key}" in draft.asked.keys:
        return
    ours = our_interval(params[key], params, draft.study["env"].get("n_envs", 1))
    if ours is None:
        mend = f"Say after how many updates the target moves, with --set params.{key}=N."
        draft.problems.append(SettingError(at, f"{COUNTED_OTHERWISE}, unevenly here. {mend}"))
    elif ours != params[key]:
        params[key] = ours
        draft.note(at, f"became {ours}, as {COUNTED_OTHERWISE}.")


def _carry(draft: Draft, at: KeyPath, value: Any, entry: dict[str, Any]) -> None:
    key, algorithm = at[-1], draft.study["algorithm"]
    noisy = algorithm in ("td3", "ddpg") and entry.get("noise_type") is not None
    if key == "env_wrapper":
        carry_wrappers(draft, at, value)
    elif key == "policy_kwargs":
        carry_policy(draft, at, value)
    elif key == "normalize":
        carry_normalize(draft, at, value, entry.get("gamma"))
    elif key == "replay_buffer_class":
        carry_buffer(draft, at, value, entry.get("replay_buffer_kwargs"))
    elif key == "replay_buffer_kwargs" and entry.get("replay_buffer_class"):
        return
    elif key == "env_kwargs":
        _carry_kwargs(draft, at, value)
    elif holds_code(value):
        draft.lose(at, "is code, which is not run.")
    elif key in ("n_envs", "frame_stack"):
        draft.put(f"env.{key}", value, at)
    elif key == "learning_rate" and isinstance(value, str) and value.startswith("lin_"):
        draft.put("params.learning_rate", _plain(value.removeprefix("lin_")), at)
        draft.put("params.lr_schedule", "linear", at)
    elif key == "n_steps" and algorithms.ON_POLICY & entry.keys():
        draft.lose(at, "is the length of a rollout there, and of a return here.")
    elif key in SAME_KEYS[algorithm] or (noisy and key in ("noise_type", "noise_std")):
        unlimited = key == "max_grad_norm" and value == math.inf
        draft.put(f"params.{key}", None if unlimited else respell(key, _whole(value)), at)
    elif key in FIRST_ZOO_KEYS and algorithm == "dqn":
        carry_first_zoo_key(draft, at, _whole(value))
    elif key in REASONS:
        if value and value not in POLICIES:
            draft.lose(at, REASONS[str(key)])
    else:
        known = {*SAME_KEYS[algorithm], "policy_kwargs", "env_wrapper", "normalize", "n_envs"}
        draft.lose(at, no_counterpart(str(key), known, f" in {algorithm}"))


def _carry_kwargs(draft: Draft, at: KeyPath, value: Any) -> None:
    options = options_of(draft, at, value)
    if environments.is_a_game(draft.study["env"]["id"]):
        options.pop("frameskip", None)  # see `carry_frames`
    for key, one in options.items():
        if holds_code(one):
            draft.lose((*at, key), "is code, which is not run.")
        else:
            draft.put_kwarg(key, one, at)


def _pick(draft: Draft) -> tuple[KeyPath, dict[str, Any], str]:
    """The entry that Zoo would take for the environment, and that environment."""
    data, asked = draft.source.data, draft.asked
    if is_entry(data):
        folder = draft.source.path.resolve().parent.name
        if env := asked.env or (folder if re.search(r"-v\d+$", folder) else None):
            return (), data, env
        raise draft.refusal((), "names no environment. Give --env ID.")
    names = [name for name, entry in data.items() if is_entry(entry)]
    listed = ", ".join(names[:MAX_LISTED]) + ", ..." * (len(names) > MAX_LISTED)
    wanted = asked.entry or asked.env or (names[0] if len(names) == 1 else None)
    if wanted is None:
        raise draft.refusal((), f"has {len(names)} entries. Pick one with --env: {listed}.")
    if (env := asked.env or wanted) in FALLBACKS:
        example = "PongNoFrameskip-v4" if env == "atari" else "ID"
        raise draft.refusal((env,), f"{env} serves many environments. Name one: --env {example}.")
    wanted = wanted.rpartition(":")[2]
    if wanted not in names:
        game = environments.is_a_game(wanted) and "atari" in names
        versions = [name for name in names if _unversioned(name) == _unversioned(wanted)]
        fitting = ["atari"] * game + versions + ["default"] * ("default" in names)
        if not fitting:
            raise draft.refusal(
                (),
                f"has no entry for {wanted}. Pick one with --env: {listed}. "
                "To use it on another environment, add --set env.id=ID.",
            )
        message = f"there is no entry for {wanted}, so this is the one for {fitting[0]}."
        draft.note((wanted := fitting[0],), message, "env")
    return (wanted,), data[wanted], env


def _unversioned(name: str) -> str:
    return re.sub(r"-v\d+$", "", name).lower()


def _hints(draft: Draft) -> list[tuple[KeyPath, str]]:
    """Zoo tells the algorithm by the file's name, or by the folders of a run's logs."""
    path = draft.source.path.resolve()
    commands = re.findall(r"--algo[ =]\w+", head(path).decode(errors="ignore"))[:1]
    logs = [one.name for one in path.parents[2:3] if path.name == "config.yml"]
    return [((), text) for text in (*commands, path.name, *logs)]


def _plain(text: str) -> Any:
    return text if isinstance(value := from_python(text), Code) else value


def _whole(value: Any) -> Any:
    """`!!float 1e6` is how Zoo spells a count."""
    return int(value) if isinstance(value, float) and value > 1 and value.is_integer() else value
