"""What a sweep's name means, where it has sections or a prefix in front.

`train.gamma` is the discount and `lr_scheduler.gamma` is not, so a word is passed over only where
it is known to say nothing of its key, or where all the hyperparameters share it.
"""

import re
from collections.abc import Collection, Iterable
from typing import NamedTuple

from trainables.algorithms import ALGORITHMS
from tuner.exchange.sweep.aliases import MEANINGS, OF_THE_ENV, spelt

_NEUTRAL = (
    "agent alg algo algorithm rl model learner train training trainer param params parameters hp "
    "hparam hparams hyperparams hyperparameters cfg conf config args kwargs options settings "
    "experiment run common general"
)
_OF_AN_OPTIMISER = (
    "learning_rate actor_learning_rate critic_learning_rate ent_coef_learning_rate lr_schedule "
    "anneal_lr optimizer adam_eps weight_decay max_grad_norm batch_size"
)
_OF_A_NETWORK = (
    "net_arch width depth first_width second_width activation_fn layer_norm network.dropout "
    "dueling noisy n_critics features_dim"
)
_PARTS = {
    "optimizer optimiser optim opt adam": _OF_AN_OPTIMISER,
    "network net mlp": _OF_A_NETWORK,
    "policy": f"{_OF_AN_OPTIMISER} {_OF_A_NETWORK} gamma tau n_steps target_update_interval",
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
OWNED = {word: keys.split() for words, keys in _PARTS.items() for word in words.split()}
QUALIFIER = re.compile(
    r"sched.*|lr|decay|anneal.*|warmup|m(in|ax)|init.*|start|final|end|eval.*|test|val.*|actor|"
    r"critic|pi|q|qf|vf|reward|shaping|intrinsic|curiosity|icm|rnd|(en|de)coder|vae|aux.*|world|"
    r"dynamics|discriminator|expert|teacher|opponent|bc|pretrain.*|noise|per|her|log.*"
)
"""Words that make a key another part's, or one end of a schedule, however many keys have them."""
OF_A_RUN = ("algorithm", "env", "steps", "seed")


class Meaning(NamedTuple):
    key: str
    prefix: list[str]
    """The words in front of it."""
    doubts: frozenset[str]
    """Those of them that may change what it means."""


def meaning(name: str, shared: Collection[str] = ()) -> Meaning | None:
    """The key that the longest end of `name` stands for: `agent.actor.lr` is `actor_lr`."""
    section, _, argument = name.rpartition(".")
    if spelt(section) in OF_THE_ENV:
        return Meaning(f"env.kwargs.{argument}", [], frozenset())
    words = re.split(r"[._/]+", spelt(name))
    for start in range(len(words)):
        if key := MEANINGS.get("_".join(words[start:])):
            telling = set(words[:start]).difference(NEUTRAL, shared)
            doubts = frozenset(word for word in telling if key not in OWNED.get(word, ()))
            return Meaning(key, words[:start], doubts)
    return None


def key_of(name: str, shared: Collection[str] = ()) -> str | None:
    found = meaning(name, shared)
    return found.key if found and not found.doubts else None


def shared_prefix(names: Iterable[str]) -> frozenset[str]:
    """Words that we do not know, and that tell no hyperparameter from another."""
    doubts = [
        found.doubts
        for found in map(meaning, names)
        if found and found.key.partition(".")[0] not in OF_A_RUN
    ]
    common = frozenset.intersection(*doubts) if len(doubts) > 1 else frozenset()
    return frozenset(word for word in common if not (word in OWNED or QUALIFIER.fullmatch(word)))
