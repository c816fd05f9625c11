"""Which algorithm a file is about. Few say so outright."""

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
FOREIGN = {"ppo", "a2c", "a3c", "trpo", "tqc", "qrdqn", "c51", "iqn", "crossq", "ars", "reinforce"}
ON_POLICY = {"gae_lambda", "clip_range", "clip_coef", "vf_coef", "update_epochs", "num_minibatches"}
CHOOSE = f"Give --algorithm with one of {', '.join(ALGORITHMS)}"


def named_in(text: str) -> str | None:
    """Ours or another, in a name such as `sac_continuous_action.py` or `DoubleDQN`."""
    for word in re.split(r"[^a-z\d]+", text.lower()):
        if word in ALGORITHMS or word in FOREIGN:
            return word
        if word in VARIANTS or re.fullmatch(r"(double|dueling)*dqn(agent)?", word):
            return "dqn"
        if word.removesuffix("agent") in ALGORITHMS:
            return word.removesuffix("agent")
    return None


def switches_in(text: str) -> set[str]:
    """The options of DQN that such a name asks for."""
    text = text.lower()
    spelt = {switch for switch in ("double", "dueling") if switch in text}
    return spelt.union(*(switches for word, switches in VARIANTS.items() if word in text))


def choose(draft: Draft, hints: Iterable[tuple[KeyPath, str]], keys: Collection[str]) -> str:
    """By the command line, a name in `hints`, the `keys` of `params`, or else the actions."""
    if draft.asked.algorithm:
        return draft.asked.algorithm
    for at, text in hints:
        if (name := named_in(text)) in FOREIGN:
            raise draft.refusal(
                at,
                f"'{text}' speaks of {name.upper()}, which is not trained here. "
                f"{CHOOSE} to carry over what the two share.",
            )
        if name:
            draft.note((), f"is {name}, going by '{text}'. --algorithm changes it.", "algorithm")
            return name
    if foreign := sorted(ON_POLICY.intersection(keys)):
        raise draft.refusal(
            (),
            f"{foreign[0]} belongs to an on-policy algorithm such as PPO, which is not trained "
            f"here. {CHOOSE} to carry over what the two share.",
        )
    fitting = ["sac", "td3"] if _is_continuous(draft) else ["dqn"]
    name = max(fitting, key=lambda one: len(ALGORITHMS[one].params_type.model_fields.keys() & keys))
    why = "which fits the environment's actions and these keys"
    draft.note((), f"none is named, so it is {name}, {why}. --algorithm changes it.", "algorithm")
    return name


def _is_continuous(draft: Draft) -> bool:
    given = draft.study["env"]
    first = given[0] if isinstance(given, list) else given
    try:
        with closing(make_env(EnvConfig(id=first["id"]))) as env:
            return isinstance(spaces_of(env)[1], Box)
    except SettingError as error:
        cause = f"names no algorithm, and {first['id']} cannot be asked: {error.message}"
        raise draft.refusal((), f"{cause} {CHOOSE}.") from None
