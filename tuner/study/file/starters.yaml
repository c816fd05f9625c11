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
