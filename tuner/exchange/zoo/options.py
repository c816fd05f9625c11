"""Converts the keys of an RL Zoo entry whose values are Python expressions."""

from typing import Any

from trainables.common.settings import KeyPath
from tuner.exchange.common.draft import Draft
from tuner.exchange.common.environments import is_atari_id
from tuner.exchange.common.literals import IS_CODE, Code, from_python, holds_code
from tuner.exchange.sb3.names import ACTIVATIONS, PPO_POLICY_KEYS, study_spelling

POLICY_KEYS = {"n_critics": "n_critics"}
POLICY_KEYS |= {"layers": "net_arch", "dueling": "dueling"}  # in the original Zoo
SDE_OPTIONS = ("log_std_init", "use_expln", "clip_mean")
FIXED_OPTIONS = {
    "normalize_images": True,
    "share_features_extractor": False,
    "clip_obs": 10,
    "clip_reward": 10,
    "epsilon": 1e-8,
    "training": True,
    "handle_timeout_termination": True,
    "copy_info_dict": False,
    "online_sampling": True,
}
"""Options that a study has no key for, with the value that is always used."""
DEFAULT_GAMMA = 0.99


def _parse_options(draft: Draft, at: KeyPath, value: Any) -> dict[str, Any]:
    options = from_python(value)
    if isinstance(options, dict):
        return dict(options)
    if options is not None:
        cause = "is not a plain dictionary, and no code is run to find its value"
        draft.add_problem(at, f'{cause}. Write it as "dict(key=value)".')
    return {}


def convert_kwargs(draft: Draft, at: KeyPath, value: Any) -> None:
    for key, one in _parse_options(draft, at, value).items():
        if key == "frameskip" and is_atari_id(draft.study["env"]["id"]):
            continue  # see `convert_frames`
        if holds_code(one):
            draft.drop((*at, key), IS_CODE)
        else:
            draft.put_kwarg(key, one, at)


def convert_policy(draft: Draft, at: KeyPath, value: Any) -> None:
    options = _parse_options(draft, at, value)
    optimiser = options.pop("optimizer_class", "Adam"), options.pop("optimizer_kwargs", None)
    is_ppo = draft.study["algorithm"] == "ppo"
    if is_ppo and optimiser[1] is not None and _last_name(optimiser[0]) == "Adam":
        draft.put("params.adam_eps", 1e-8, at)  # with any option given, it is PyTorch's default
    _convert_optimiser(draft, at, _last_name(optimiser[0]), optimiser[1])
    sizes = _parse_options(draft, at, options.pop("features_extractor_kwargs", None))
    for key, size in sizes.items():
        plain = key in ("features_dim", "cnn_output_dim") and not holds_code(size)
        if plain and "features_extractor_class" not in options:
            draft.put("params.features_dim", size, at)
        else:
            _drop_options(draft, (*at, "features_extractor_kwargs"), {key: size})
    for key, one in options.items():
        if key == "activation_fn" and _last_name(one) in ACTIVATIONS.values():
            draft.put("params.activation_fn", study_spelling(key, one), at)
        elif is_ppo and key in PPO_POLICY_KEYS and not holds_code(one):
            draft.put(f"params.{key}", one, at)
        elif key == "net_arch" and not holds_code(one):
            draft.put("params.net_arch", _net_arch(one, "vf" if is_ppo else "qf"), at)
        elif key in POLICY_KEYS and not holds_code(one):
            draft.put(f"params.{POLICY_KEYS[key]}", one, at)
        elif key in SDE_OPTIONS:
            draft.drop((*at, key), "belongs to state-dependent exploration.")
        else:
            _drop_options(draft, at, {key: one})


def _net_arch(arch: Any, critic: str) -> Any:
    """Older versions have the mapping within a list. `critic` is our name for its second key."""
    if isinstance(arch, list) and len(arch) == 1 and isinstance(arch[0], dict):
        arch = arch[0]
    if not isinstance(arch, dict):
        return arch
    return {critic if role in ("qf", "vf") else role: widths for role, widths in arch.items()}


def _convert_optimiser(draft: Draft, at: KeyPath, kind: str, given: Any) -> None:
    options = _parse_options(draft, at, given)
    if kind not in ("Adam", "RMSprop"):
        draft.drop((*at, "optimizer_class"), f"{kind} is not available, so the study has Adam.")
    if kind == "RMSprop":
        draft.put("params.optimizer.name", "rmsprop", at)
    if isinstance(betas := options.get("betas"), list) and len(betas) == 2:
        options |= dict(zip(("beta1", "beta2"), options.pop("betas"), strict=True))
    own = ("alpha", "eps", "momentum", "centered") if kind == "RMSprop" else ("beta1", "beta2")
    keys = {"eps": "adam_eps", "weight_decay": "weight_decay"} | {k: f"optimizer.{k}" for k in own}
    for key, value in options.items():
        if key in keys and kind in ("Adam", "RMSprop") and not holds_code(value):
            draft.put(f"params.{keys[key]}", value, at)
        else:
            _drop_options(draft, (*at, "optimizer_kwargs"), {key: value})


def convert_normalize(draft: Draft, at: KeyPath, value: Any, gamma: Any) -> None:
    value = from_python(value)
    if value is False:
        return
    options = {} if value is True else _parse_options(draft, at, value)
    for zoo_key, name in (("norm_obs", "observations"), ("norm_reward", "rewards")):
        if on := options.pop(zoo_key, True):
            draft.put(f"params.normalize_{name}", on, at)
    # Zoo overwrites this gamma with the entry's, if it has one.
    if options.pop("gamma", DEFAULT_GAMMA) != DEFAULT_GAMMA and gamma is None:
        draft.drop((*at, "gamma"), "is always the algorithm's here.")
    _drop_options(draft, at, options)


def convert_buffer(draft: Draft, at: KeyPath, kind: Any, given: Any) -> None:
    beside = (*at[:-1], "replay_buffer_kwargs")
    options = _parse_options(draft, beside, given)
    if _last_name(kind) == "HerReplayBuffer":
        strategy = _last_name(options.pop("goal_selection_strategy", "future")).lower()
        draft.put("params.hindsight", {"name": strategy, "k": options.pop("n_sampled_goal", 4)}, at)
    elif _last_name(kind) not in ("ReplayBuffer", "DictReplayBuffer"):
        draft.drop(at, f"{kind} has no counterpart, so replay is uniform.")
    _drop_options(draft, beside, options)


def _drop_options(draft: Draft, at: KeyPath, options: dict[str, Any]) -> None:
    for key, value in options.items():
        if key not in FIXED_OPTIONS:
            draft.drop((*at, key), IS_CODE if isinstance(value, Code) else "has no counterpart.")
        elif value != FIXED_OPTIONS[key]:
            draft.drop((*at, key), f"is always {FIXED_OPTIONS[key]} here.")


def _last_name(value: Any) -> str:
    return str(value).rpartition(".")[2]
