# `init` starts from an algorithm's part, and overlays each part that fits the environment.
# The ranges hold the known settings of ../configs/portfolio.yaml, those for sparse rewards too.
dqn:
  steps: 50_000
  params:
    learning_rate: {loguniform: [1e-4, 1e-2]}
    gamma: {one_minus: {loguniform: [0.003, 0.1]}}
    n_steps: {int: [1, 8]}
    target_update_interval: {logint: [50, 2000]}
    exploration_fraction: {uniform: [0.05, 0.5]}
    exploration_final_eps: {loguniform: [0.01, 0.1]}
    net_arch: {choice: [[64, 64], [128, 128], [256, 256]]}
    batch_size: {choice: [64, 128]}
    train_freq: {choice: [1, 2, 4]}
    buffer_size: {logint: [10_000, 100_000]}
    lr_schedule: {choice: [constant, linear]}
    double: true
    learning_starts: 1000

sac: &actor_critic
  steps: 30_000
  params: &actor_critic_params
    learning_rate: {loguniform: [1e-4, 5e-3]}
    gamma: {one_minus: {loguniform: [0.001, 0.1]}}
    tau: {loguniform: [0.002, 0.05]}
    n_steps: {int: [1, 5]}
    net_arch: {choice: [[64, 64], [128, 128], [256, 256]]}
    batch_size: {choice: [128, 256]}
    normalize_observations: true
    learning_starts: 1000

td3: &deterministic
  <<: *actor_critic
  params:
    <<: *actor_critic_params
    noise_type: {choice: [normal, ornstein_uhlenbeck]}
    noise_std: {uniform: [0.05, 0.5]}

ddpg: *deterministic

wide:
  steps: 200_000
  params:
    net_arch: {choice: [[128, 128], [256, 256], [400, 300]]}

goals:
  params:
    hindsight: future
    gamma: {one_minus: {loguniform: [0.01, 0.2]}}
    n_steps: 1

grids:
  params:
    conv_layers: [[16, 4, 2], [32, 3, 2]]
    features_dim: 128
    net_arch: null

large_values:
  params:
    normalize_observations: true

images:
  steps: 200_000
  params:
    learning_rate: {loguniform: [5e-5, 2e-3]}
    net_arch: null
    normalize_observations: null
    features_dim: 256
    layer_norm: true
    batch_size: 64
    train_freq: null
    buffer_size: 100_000

# A small network on small frames learns nearly as well as the Nature CNN, and much faster on a CPU.
large_images:
  env: {screen_size: 42, grayscale: true, frame_stack: 4}
  params:
    conv_layers: [[16, 4, 2], [32, 4, 2], [32, 3, 2]]
    center_pixels: true
    pixel_scale: 32
    learning_starts: 5000

atari:
  steps: 500_000
  env: {n_envs: 8, grayscale: null, frame_stack: null}
  eval: {epsilon: 0.01}
  params:
    learning_rate: {loguniform: [1e-4, 3e-3]}
    gamma: {one_minus: {loguniform: [0.005, 0.05]}}
    n_steps: {int: [3, 10]}
    target_update_interval: {logint: [400, 4000]}
    exploration_fraction: {uniform: [0.03, 0.2]}
    exploration_final_eps: 0.005
    lr_schedule: linear
    double: null
    dueling: true
    train_freq: 1

# A part named ALGORITHM_PART takes that part's place. Here n_steps is for one copy of the environment.
ppo:
  steps: 100_000
  params:
    learning_rate: {loguniform: [5e-5, 3e-3]}
    n_steps: {choice: [256, 512, 1024, 2048, 4096]}
    batch_size: {choice: [64, 128, 256]}
    n_epochs: {choice: [4, 10, 20]}
    gamma: {one_minus: {loguniform: [0.001, 0.1]}}
    gae_lambda: {uniform: [0.8, 1.0]}
    clip_range: {uniform: [0.1, 0.4]}
    ent_coef: {choice: [0, 0.001, 0.01]}
    lr_schedule: {choice: [constant, linear]}
    normalize_observations: true
    normalize_rewards: true

ppo_wide:
  steps: 1_000_000
  params:
    learning_rate: {loguniform: [2e-5, 1e-3]}
    log_std_init: {uniform: [-2.0, 0.0]}
    net_arch: {choice: [[64, 64], [256, 256]]}

ppo_goals: {}

ppo_images:
  steps: 500_000
  params:
    learning_rate: {loguniform: [5e-5, 2e-3]}
    batch_size: 256
    n_epochs: {choice: [3, 4, 8]}
    normalize_observations: null
    features_dim: 256

ppo_large_images:
  env: {screen_size: 42, grayscale: true, frame_stack: 4}
  params:
    conv_layers: [[16, 4, 2], [32, 4, 2], [32, 3, 2]]
    center_pixels: true
    pixel_scale: 32

ppo_atari:
  steps: 2_000_000
  env: {n_envs: 8, grayscale: null, frame_stack: null}
  eval: {epsilon: 0.01}
  params:
    gamma: {one_minus: {loguniform: [0.005, 0.05]}}
    lr_schedule: linear
    normalize_rewards: null
