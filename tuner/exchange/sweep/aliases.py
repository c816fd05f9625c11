"""The names that training scripts use for a study's keys."""

import re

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
    "n_critics": "num_critics",
    "replay.alpha": "per_alpha prioritized_replay_alpha priority_alpha replay_alpha",
    "replay.beta": "per_beta prioritized_replay_beta priority_beta replay_beta",
    "network.dropout": "dropout dropout_rate",
    # A study has no such keys. `params` rewrites them as others.
    "width": "hidden_size hidden_dim hidden_units hidden_layer_size layer_size n_units n_hidden",
    "depth": "n_layers num_layers num_hidden_layers n_hidden_layers",
    "first_width": "fc1_units fc1_dims fc1_size layer1_size",
    "second_width": "fc2_units fc2_dims fc2_size layer2_size",
    "autotune": "automatic_entropy_tuning auto_alpha",
    "prioritized": "per use_per prioritized_replay prioritised_replay",
    "exploration_steps": "epsilon_decay_steps eps_decay_steps",
    "polyak": "",
    "normalize": "",
    "anneal_lr": "",
}
PARAM_NAMES = {key for kind in ALGORITHMS.values() for key in kind.params_type.model_fields}
KEY_BY_NAME = {name: name for name in PARAM_NAMES} | {
    alias: key for key, aliases in _ALIASES.items() for alias in (key, *aliases.split())
}
ENV_SECTIONS = ("env_kwargs", "env.kwargs")


def snake_case(name: str) -> str:
    """Turns `learning-rate`, `learningRate` and `LEARNING_RATE` into `learning_rate`."""
    return re.sub(r"[\s-]+", "_", re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name.lstrip("+-"))).lower()
