name: small-trial-c1
algorithm: dqn
env:
  id: CartPole-v1
  kwargs: {}
  wrappers: []
  n_envs: 1
steps: 400
seed: 526346429
seeds: 1
objective: eval_return
eval:
  every: 100
  episodes: 2
  epsilon: 0.0
compile: false
resources:
  cpu: 1.0
params:
  activation_fn: relu
  layer_norm: false
  conv_layers: null
  features_dim: 512
  pixel_scale: 255.0
  center_pixels: false
  learning_rate: 1.0e-06
  lr_schedule: constant
  lr_final_fraction: 0.0
  adam_eps: 1.0e-08
  max_grad_norm: 10.0
  buffer_size: 1000000
  replay:
    name: uniform
    alpha: 0.6
    beta: 0.4
  learning_starts: 100
  batch_size: 32
  gamma: 0.99
  n_steps: 1
  tau: 1.0
  train_freq: 4
  gradient_steps: 1
  net_arch: [4]
  target_update_interval: 10000
  exploration_fraction: 0.1
  exploration_initial_eps: 1.0
  exploration_final_eps: 0.05
  double: false
  dueling: false
