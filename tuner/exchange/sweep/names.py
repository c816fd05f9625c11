"""Maps a sweep's parameter name to a study's key, looking past sections and prefixes.

`train.gamma` is the discount and `lr_scheduler.gamma` is not, so a word is ignored only if
it is known not to change the key's meaning, or if all the hyperparameters share it.
"""

import re
from collections.abc import Collection, Iterable
from typing import NamedTuple

from trainables.algorithms import ALGORITHMS
from tuner.exchange.sweep.aliases import ENV_SECTIONS, KEY_BY_NAME, snake_case

_NEUTRAL = (
    "agent alg algo algorithm rl model learner train training trainer param params parameters hp "
    "hparam hparams hyperparams hyperparameters cfg conf config args kwargs options settings "
    "experiment run common general"
)
_OPTIMISER_KEYS = (
    "learning_rate actor_learning_rate critic_learning_rate ent_coef_learning_rate lr_schedule "
    "anneal_lr optimizer adam_eps weight_decay max_grad_norm batch_size"
)
_NETWORK_KEYS = (
    "net_arch width depth first_width second_width activation_fn layer_norm network.dropout "
    "dueling noisy n_critics features_dim"
)
_SECTIONS = {
    "optimizer optimiser optim opt adam": _OPTIMISER_KEYS,
    "network net mlp": _NETWORK_KEYS,
    "policy": f"{_OPTIMISER_KEYS} {_NETWORK_KEYS} gamma tau n_steps target_update_interval",
    "buffer replay memory": "buffer_size batch_size learning_starts n_steps prioritized "
    "replay.alpha replay.beta",
    "exploration explore": "exploration_initial_eps exploration_final_eps exploration_decay "
    "exploration_steps noise_std noise_type learning_starts",
    "target": "tau polyak target_update_interval",
    "env environment": "env env.n_envs env.frame_stack env.frame_skip seed normalize "
    "normalize_observations normalize_rewards reward_scale",
}
"""The keys that mean the same in a section of each name as outside it."""
NEUTRAL = {*_NEUTRAL.split(), *ALGORITHMS}
SECTION_KEYS = {word: keys.split() for words, keys in _SECTIONS.items() for word in words.split()}
QUALIFIER = re.compile(
    r"sched.*|lr|decay|anneal.*|warmup|m(in|ax)|init.*|start|final|end|eval.*|test|val.*|actor|"
    r"critic|pi|q|qf|vf|reward|shaping|intrinsic|curiosity|icm|rnd|(en|de)coder|vae|aux.*|world|"
    r"dynamics|discriminator|expert|teacher|opponent|bc|pretrain.*|noise|per|her|log.*"
)
"""Words that assign a key to another component or to a schedule, even if all keys share them."""
RUN_KEYS = ("algorithm", "env", "steps", "seed")


class Meaning(NamedTuple):
    key: str
    prefix: list[str]
    """The words before the key."""
    qualifiers: set[str]
    """The prefix's words that may change the key's meaning."""


def meaning(name: str, shared: Collection[str] = ()) -> Meaning | None:
    """The key that the longest end of `name` stands for: `agent.actor.lr` is `actor_lr`."""
    section, _, argument = name.rpartition(".")
    if snake_case(section) in ENV_SECTIONS:
        return Meaning(f"env.kwargs.{argument}", [], set())
    words = re.split(r"[._/]+", snake_case(name))
    for start in range(len(words)):
        if key := KEY_BY_NAME.get("_".join(words[start:])):
            unknown = set(words[:start]).difference(NEUTRAL, shared)
            qualifiers = {word for word in unknown if key not in SECTION_KEYS.get(word, ())}
            return Meaning(key, words[:start], qualifiers)
    return None


def key_of(name: str, shared: Collection[str] = ()) -> str | None:
    found = meaning(name, shared)
    return found.key if found and not found.qualifiers else None


def shared_prefix(names: Iterable[str]) -> set[str]:
    """Unknown prefix words that every hyperparameter has, and that therefore mean nothing."""
    known = filter(None, map(meaning, names))
    qualifiers = [one.qualifiers for one in known if one.key.partition(".")[0] not in RUN_KEYS]
    common = set.intersection(*qualifiers) if len(qualifiers) > 1 else set()
    return {word for word in common if not (word in SECTION_KEYS or QUALIFIER.fullmatch(word))}
