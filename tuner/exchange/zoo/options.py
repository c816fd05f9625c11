"""The keys of an RL Zoo entry whose values are Python."""

from typing import Any

from trainables.common.settings import KeyPath, SettingError
from tuner.exchange.common.draft import Draft
from tuner.exchange.common.literals import Code, from_python, holds_code
from tuner.exchange.sb3.names import ACTIVATIONS

OF_SDE = ("log_std_init", "use_expln", "clip_mean")
AS_HERE = {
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
"""Options that have no key here, and the value that they then have."""
USUAL_GAMMA = 0.99
CODE = "is code, which is not run."


def options_of(draft: Draft, at: KeyPath, value: Any) -> dict[str, Any]:
    options = from_python(value) if isinstance(value, str) else value
    if isinstance(options, dict):
        return dict(options)
    if options is not None:
        cause = "is not a plain dictionary, and no code is run to find its value"
        draft.problems.append(SettingError(at, f'{cause}. Write it as "dict(key=value)".'))
    return {}


def carry_policy(draft: Draft, at: KeyPath, value: Any) -> None:
    options = options_of(draft, at, value)
    optimiser = options.pop("optimizer_class", "Adam"), options.pop("optimizer_kwargs", None)
    _carry_optimiser(draft, at, _last_name(optimiser[0]), optimiser[1])
    sizes = options_of(draft, at, options.pop("features_extractor_kwargs", None))
    for key, size in sizes.items():
        plain = key in ("features_dim", "cnn_output_dim") and not holds_code(size)
        if plain and "features_extractor_class" not in options:
            draft.put("params.features_dim", size, at)
        else:
            _lose(draft, (*at, "features_extractor_kwargs"), {key: size})
    for key, one in options.items():
        if key == "activation_fn" and _last_name(one) in ACTIVATIONS.values():
            ours = next(name for name, theirs in ACTIVATIONS.items() if theirs == _last_name(one))
            draft.put("params.activation_fn", ours, at)
        elif key in ("net_arch", "n_critics") and not holds_code(one):
            draft.put(f"params.{key}", one, at)
        elif key in ("layers", "dueling") and not holds_code(one):  # in the first Zoo
            draft.put(f"params.{key.replace('layers', 'net_arch')}", one, at)
        elif key in OF_SDE:
            draft.lose((*at, key), "belongs to state-dependent exploration.")
        else:
            _lose(draft, at, {key: one})


def _carry_optimiser(draft: Draft, at: KeyPath, kind: str, given: Any) -> None:
    options = options_of(draft, at, given)
    if kind not in ("Adam", "RMSprop"):
        draft.lose((*at, "optimizer_class"), f"{kind} is not available, so the study has Adam.")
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
            _lose(draft, (*at, "optimizer_kwargs"), {key: value})


def carry_normalize(draft: Draft, at: KeyPath, value: Any, gamma: Any) -> None:
    value = from_python(value) if isinstance(value, str) else value
    if value is False:
        return
    options = {} if value is True else options_of(draft, at, value)
    for theirs, ours in (("norm_obs", "observations"), ("norm_reward", "rewards")):
        if on := options.pop(theirs, True):
            draft.put(f"params.normalize_{ours}", on, at)
    if options.pop("gamma", USUAL_GAMMA) != USUAL_GAMMA and gamma is None:  # or Zoo overwrites it
        draft.lose((*at, "gamma"), "is always the algorithm's here.")
    _lose(draft, at, options)


def carry_buffer(draft: Draft, at: KeyPath, kind: Any, given: Any) -> None:
    beside = (*at[:-1], "replay_buffer_kwargs")
    options = options_of(draft, beside, given)
    if _last_name(kind) == "HerReplayBuffer":
        strategy = _last_name(options.pop("goal_selection_strategy", "future")).lower()
        draft.put("params.hindsight", {"name": strategy, "k": options.pop("n_sampled_goal", 4)}, at)
    elif _last_name(kind) not in ("ReplayBuffer", "DictReplayBuffer"):
        draft.lose(at, f"{kind} has no counterpart, so replay is uniform.")
    _lose(draft, beside, options)


def _lose(draft: Draft, at: KeyPath, options: dict[str, Any]) -> None:
    for key, value in options.items():
        if key not in AS_HERE:
            draft.lose((*at, key), CODE if isinstance(value, Code) else "has no counterpart.")
        elif value != AS_HERE[key]:
            draft.lose((*at, key), f"is always {AS_HERE[key]} here.")


def _last_name(value: Any) -> str:
    return str(value).rpartition(".")[2]
