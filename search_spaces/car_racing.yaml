# DQN on CarRacing from pixels, through a table of five actions. Needs the box2d extra.
algorithm: dqn
env:
  id: CarRacing-v3
  # steering, throttle, brake
  action_table: [[0, 0, 0], [-1, 0, 0], [1, 0, 0], [0, 0.5, 0], [0, 0, 0.8]]
  frame_skip: 4
  screen_size: 42
  grayscale: true
  frame_stack: 4
steps: 50_000
trials: 8
eval: {episodes: 10}
params:
  learning_rate: {loguniform: [1e-4, 3e-3]}
  gamma: {one_minus: {loguniform: [0.01, 0.1]}}
  n_steps: {int: [2, 8]}
  random_action_weights: [1, 2, 2, 4, 0.5] # a car that brakes at random never leaves the start
  conv_layers: [[16, 4, 2], [32, 4, 2], [32, 3, 2]]
  features_dim: 256
  layer_norm: true
  dueling: true
  center_pixels: true
  pixel_scale: 32
  batch_size: 64
  train_freq: 2
  target_update_interval: 250
  learning_starts: 1000
  exploration_fraction: 0.3
  exploration_final_eps: 0.02
baseline: {learning_rate: 5e-4, gamma: 0.95, n_steps: 4}
