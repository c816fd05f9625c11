# `init` starts from an algorithm's part, and overlays each part that fits the environment.
dqn:
  steps: 50_000
  params:
    learning_rate: {loguniform: [1e-4, 1e-2]}
    gamma: {one_minus: {loguniform: [0.003, 0.1]}}
    n_steps: {int: [1, 8]}
    target_update_interval: {logint: [50, 2000]}
    exploration_fraction: {uniform: [0.05, 0.5]}
    net_arch: {choice: [[64, 64], [128, 128]]}
    batch_size: 64
    double: true
    lr_schedule: linear
    learning_starts: 1000
    exploration_final_eps: 0.02

sac: &actor_critic
  steps: 30_000
  params: &actor_critic_params
    learning_rate: {loguniform: [1e-4, 5e-3]}
    gamma: {one_minus: {loguniform: [0.003, 0.1]}}
    tau: {loguniform: [0.002, 0.05]}
    n_steps: {int: [1, 5]}
    net_arch: {choice: [[64, 64], [128, 128]]}
    batch_size: 128
    normalize_observations: true
    learning_starts: 1000

td3: &deterministic
  <<: *actor_critic
  params:
    <<: *actor_critic_params
    noise_std: {uniform: [0.05, 0.4]}

ddpg: *deterministic

wide:
  steps: 200_000
  params:
    net_arch: {choice: [[128, 128], [256, 256]]}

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
    double: null
    dueling: true
    train_freq: 1
