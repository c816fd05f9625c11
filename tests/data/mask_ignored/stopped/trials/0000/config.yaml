name: fence-trial-0
algorithm: dqn
env:
  id: fence:Fence
  kwargs: {}
  wrappers: []
  n_envs: 1
  frame_skip: 2
steps: 400
seed: 0
seeds: 1
objective: last_10_average_returns
eval:
  episodes: 2
  epsilon: 0.0
compile: false
resources:
  cpu: 1.0
params:
  activation_fn: relu
  layer_norm: false
  ortho_init: false
  output_init: null
  conv_layers: null
  features_dim: 512
  pixel_scale: 255.0
  center_pixels: false
  learning_rate: 0.01
  lr_schedule: constant
  lr_final_fraction: 0.0
  lr_step_fraction: 0.25
  lr_step_factor: 0.5
  optimizer:
    name: adam
    beta1: 0.9
    beta2: 0.999
  adam_eps: 1.0e-08
  weight_decay: 0.0
  max_grad_norm: 10.0
  buffer_size: 400
  replay:
    name: uniform
    alpha: 0.6
    beta: 0.4
  hindsight: null
  learning_starts: 20
  batch_size: 32
  gamma: 0.5
  n_steps: 1
  tau: 1.0
  train_freq: 4
  gradient_steps: 1
  reward_scale: 1.0
  normalize_observations: false
  normalize_rewards: false
  exploration_schedule: linear
  exploration_fraction: 0.1
  exploration_decay: 0.995
  exploration_initial_eps: 1.0
  exploration_final_eps: 0.05
  random_action_weights: null
  net_arch: [8]
  network:
    name: mlp
    first_width: null
    dropout: 0.0
    layer_norm: null
    init_scale: 1.0
  target_update_interval: 20
  loss: huber
  double: false
  dueling: false
  noisy: false
  noisy_std: 0.5
  recurrent: null
  log_q_values: false
import_path: [../../..]
