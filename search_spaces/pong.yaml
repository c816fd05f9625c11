# DQN on Pong, from pixels: a search and its confirmation within 35 minutes on two CPU cores.
algorithm: dqn
env:
  id: PongNoFrameskip-v4
  n_envs: 8
  screen_size: 42
steps: 200_000
trials: 12
time_limit: 34m
confirm: {top: 1, seeds: 2, baseline: false} # the winner alone, on two fresh seeds
save_weights: {marks: [18, 19, 20, 21]}
# One rung. Much earlier than this, good and bad settings alike lose nearly every point.
scheduler: {name: asha, grace_steps: 70_000, reduction_factor: 3}

params:
  learning_rate: {loguniform: [1e-4, 1e-2]}
  n_steps: {int: [3, 10]}
  gamma: {one_minus: {loguniform: [0.02, 0.06]}}
  target_update_interval: {logint: [400, 2500]}
  exploration_fraction: {uniform: [0.04, 0.16]}

  # A small network, on frames with the still background taken out.
  conv_layers: [[16, 4, 2], [32, 4, 2], [32, 3, 2]]
  features_dim: 256
  layer_norm: true
  dueling: true
  center_pixels: true
  pixel_scale: 32

  lr_schedule: linear
  lr_final_fraction: 0.1
  adam_eps: 1e-5
  batch_size: 64
  train_freq: 1 # one update for each step of the eight games
  buffer_size: 60_000
  replay: proportional # a good player rarely loses a point, and must learn from those
  learning_starts: 5000
  exploration_final_eps: 0.002

baseline:
  learning_rate: 5.2e-4
  n_steps: 8
  gamma: 0.979
  target_update_interval: 1000
  exploration_fraction: 0.1
