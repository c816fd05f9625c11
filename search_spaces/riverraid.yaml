# DQN on River Raid: ways to explore. For GPUs.
algorithm: dqn
env: {id: RiverraidNoFrameskip-v4, n_envs: 8}
steps: 5_000_000
trials: 30
params:
  learning_rate: {loguniform: [3e-5, 5e-4]}
  lr_schedule: {choice: [constant, step]}
  noisy: {choice: [false, true]}
  exploration_schedule: {choice: [linear, exponential]}
  exploration_fraction: {loguniform: [0.01, 0.3]}
  exploration_final_eps: {loguniform: [0.001, 0.1]}
  n_steps: 3
  double: true
  dueling: true
  adam_eps: 1.5e-4
  batch_size: 64
  train_freq: 1
  buffer_size: 300_000
  learning_starts: 20_000
