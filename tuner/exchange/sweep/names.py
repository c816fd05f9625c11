"""Maps a sweep's parameter name to a study's key, looking past sections and prefixes.

`train.gamma` is the discount and `lr_scheduler.gamma` is not, so a word is ignored only if
it is known not to change the key's meaning, or if all the hyperparameters share it.
"""

import re
from collections.abc import Collection, Iterable
from typing import NamedTuple

from trainables.algorithms import ALGORITHMS

_ALIASES = {
    "algorithm": "algo alg agent agent_name agent_type algo_name algorithm_name rl_algo",
    "env": "env_id env_name environment environment_name gym_id gym_env task task_name game",
    "env.n_envs": "n_envs num_envs n_env nenvs",
    "env.frame_stack": "frame_stack n_stack num_stack stack_size",
    "env.frame_skip": "frame_skip frameskip action_repeat",
    "steps": "total_timesteps n_timesteps timesteps num_timesteps max_timesteps total_steps "
    "train_steps training_steps num_train_steps num_env_steps total_env_steps time_steps",
    "seed": "seeds random_seed",
    "learning_rate": "lr learn_rate step_size",
    "actor_learning_rate": "actor_lr lr_actor policy_lr pi_lr lr_pi learning_rate_actor "
    "policy_learning_rate",
    "critic_learning_rate": "critic_lr lr_critic q_lr qf_lr lr_q learning_rate_critic",
    "ent_coef_learning_rate": "alpha_lr lr_alpha entropy_lr entropy_learning_rate",
    "gamma": "discount discount_factor discount_rate",
    "tau": "soft_tau soft_update_tau target_tau soft_target_tau target_smoothing_coef",
    "buffer_size": "replay_size replay_buffer_size buffer_capacity replay_capacity memory_size "
    "replay_memory_size memory_capacity mem_size replay_buffer_capacity max_buffer_size",
    "batch_size": "minibatch_size mini_batch_size bs",
    "learning_starts": "start_steps start_timesteps warmup_steps warmup learning_start "
    "random_steps min_replay_size num_seed_steps",
    "train_freq": "train_frequency update_every train_every train_interval",
    "gradient_steps": "updates_per_step grad_steps",
    "n_steps": "n_step nstep multi_step",
    "max_grad_norm": "grad_clip clip_grad_norm gradient_clip grad_norm_clip",
    "weight_decay": "l2_reg",
    "optimizer": "optimiser optim optimizer_name",
    "activation_fn": "activation activation_function",
    "net_arch": "hidden_sizes hidden_layers hidden_dims layer_sizes hidden_layer_sizes",
    "layer_norm": "use_layer_norm",
    "normalize_observations": "normalize_obs norm_obs",
    "normalize_rewards": "normalize_reward norm_reward",
    "reward_scale": "reward_scaling",
    "target_update_interval": "target_network_frequency target_update target_update_freq "
    "target_update_frequency target_network_update_freq update_target_every target_update_period "
    "target_update_steps sync_freq",
    "exploration_initial_eps": "start_e eps_start epsilon_start initial_epsilon epsilon_initial "
    "epsilon_init epsilon_max max_epsilon start_epsilon",
    "exploration_final_eps": "end_e eps_end epsilon_end final_epsilon epsilon_final eps_final "
    "epsilon_min min_epsilon eps_min end_epsilon",
    "exploration_decay": "epsilon_decay eps_decay epsilon_decay_rate",
    "double": "double_q double_dqn use_double use_double_dqn ddqn",
    "dueling": "dueling_dqn use_dueling",
    "noisy": "noisy_net noisy_nets use_noisy",
    "loss": "loss_fn loss_function",
    "policy_delay": "policy_frequency policy_freq policy_update_freq",
    "target_policy_noise": "policy_noise target_noise",
    "target_noise_clip": "noise_clip",
    "noise_std": "exploration_noise expl_noise act_noise action_noise action_noise_std noise_sigma",
    "ent_coef": "alpha entropy_coef entropy_coeff",
    "n_epochs": "update_epochs ppo_epochs k_epochs",
    "gae_lambda": "gae_lam",
    "clip_range": "clip_coef clip_ratio clip_param clip_eps eps_clip",
    "vf_coef": "value_coef value_loss_coef vf_loss_coeff",
    "normalize_advantage": "norm_adv",
    "n_critics": "num_critics",
    "replay.alpha": "per_alpha prioritized_replay_alpha priority_alpha replay_alpha",
    "replay.beta": "per_beta prioritized_replay_beta priority_beta replay_beta",
    "network.dropout": "dropout dropout_rate",
    # A study has no such keys. `rewrites` turns them into others.
    "width": "hidden_size hidden_dim hidden_units hidden_layer_size layer_size n_units n_hidden",
    "depth": "n_layers num_layers num_hidden_layers n_hidden_layers",
    "first_width": "fc1_units fc1_dims fc1_size layer1_size",
    "second_width": "fc2_units fc2_dims fc2_size layer2_size",
    "autotune": "automatic_entropy_tuning auto_alpha",
    "prioritized": "per use_per prioritized_replay prioritised_replay",
    "exploration_steps": "epsilon_decay_steps eps_decay_steps",
    "rollout_length": "num_steps rollout_steps",
    "minibatches": "num_minibatches n_minibatches nminibatches",
    "polyak": "",
    "normalize": "",
    "anneal_lr": "",
}
PARAM_NAMES = {key for kind in ALGORITHMS.values() for key in kind.params_type.model_fields}
KEY_BY_NAME = {name: name for name in PARAM_NAMES} | {
    alias: key for key, aliases in _ALIASES.items() for alias in (key, *aliases.split())
}
ENV_SECTIONS = ("env_kwargs", "env.kwargs")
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


def snake_case(name: str) -> str:
    """Turns `learning-rate`, `learningRate` and `LEARNING_RATE` into `learning_rate`."""
    return re.sub(r"[\s-]+", "_", re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name.lstrip("+-"))).lower()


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
