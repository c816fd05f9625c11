"""Works out which algorithm a file is for, as few files state it."""

import re
from collections.abc import Collection, Iterable
from contextlib import closing

from gymnasium.spaces import Box

from trainables.algorithms import ALGORITHMS
from trainables.common.settings import KeyPath, SettingError
from trainables.envs.config import EnvConfig
from trainables.envs.single import make_env, spaces_of
from tuner.exchange.common.draft import Draft

VARIANTS = {"ddqn": ("double",), "d3qn": ("double", "dueling")}
UNSUPPORTED = re.compile("a2c|a3c|trpo|tqc|qrdqn|c51|iqn|crossq|ars|reinforce")
ON_POLICY = {"gae_lambda", "clip_range", "clip_coef", "vf_coef", "update_epochs", "num_minibatches"}
OFF_POLICY = {"buffer_size", "learning_starts", "train_freq", "gradient_steps", "tau"}
HOMONYMS = ("n_steps", "ent_coef")
"""The keys that mean one thing on-policy and another off-policy."""
CHOOSE = f"Give --algorithm with one of {', '.join(ALGORITHMS)}"


def find_in_name(text: str) -> str | None:
    """Finds any known algorithm in a name such as `sac_continuous_action.py` or `DoubleDQN`."""
    for word in re.split(r"[^a-z\d]+", text.lower()):
        if word in ALGORITHMS or UNSUPPORTED.fullmatch(word):
            return word
        if word in VARIANTS or re.fullmatch(r"(double|dueling)*dqn(agent)?", word):
            return "dqn"
        if word.removesuffix("agent") in ALGORITHMS:
            return word.removesuffix("agent")
    return None


def dqn_options_in(text: str) -> set[str]:
    """The DQN options that a name such as `d3qn` implies."""
    text = text.lower()
    named = {switch for switch in ("double", "dueling") if switch in text}
    return named.union(*(switches for word, switches in VARIANTS.items() if word in text))


def choose(draft: Draft, hints: Iterable[tuple[KeyPath, str]], keys: Collection[str]) -> str:
    """Uses the command line, else a name in `hints`, else the action space and the `keys`."""
    if draft.request.algorithm:
        return draft.request.algorithm
    unsupported = f"which is not supported. {CHOOSE} to carry over what the two share."
    for at, text in hints:
        if (name := find_in_name(text)) in ALGORITHMS:
            draft.note((), f"is {name}, inferred from '{text}'. --algorithm sets it.", "algorithm")
            return str(name)
        if name:
            raise draft.error(at, f"'{text}' refers to {name.upper()}, {unsupported}")
    if ON_POLICY.intersection(keys):
        candidates = ["ppo"]
    else:
        candidates = ["sac", "td3"] if _is_continuous(draft) else ["dqn"]
    fields = {name: ALGORITHMS[name].params_type.model_fields.keys() for name in candidates}
    name = max(candidates, key=lambda one: len(fields[one] & keys))
    why = "which fits the environment's actions and these keys"
    draft.note((), f"none is named, so it is {name}, {why}. --algorithm sets it.", "algorithm")
    return name


def other_meaning(key: str, algorithm: str, keys: Collection[str]) -> str | None:
    """Why `key` cannot be carried over from a file with these `keys`, if it is a homonym."""
    others, kind = (OFF_POLICY, "off") if algorithm == "ppo" else (ON_POLICY, "on")
    if key in HOMONYMS and others.intersection(keys):
        return f"means something else in an {kind}-policy algorithm than in {algorithm}."
    return None


def _is_continuous(draft: Draft) -> bool:
    name = draft.first_env["id"]
    try:
        with closing(make_env(EnvConfig(id=name))) as env:
            return isinstance(spaces_of(env)[1], Box)
    except SettingError as error:
        cause = f"names no algorithm, and {name} cannot be built: {error.message}"
        raise draft.error((), f"{cause} {CHOOSE}.") from None
