# DQN on LunarLander. Needs the box2d extra.
algorithm: dqn
env: LunarLander-v3
steps: 150_000
trials: 30
params:
  learning_rate: {loguniform: [1e-4, 3e-3]}
  gamma: {one_minus: {loguniform: [0.003, 0.03]}}
  n_steps: {int: [1, 5]}
  loss: {choice: [huber, squared]}
  target_update_interval: {logint: [100, 2000]}
  exploration_decay: {one_minus: {loguniform: [0.005, 0.05]}} # after each episode
  exploration_schedule: multiplicative
  exploration_final_eps: 0.02
  double: true
  net_arch: [128, 128]
  batch_size: 64
  train_freq: 2
  buffer_size: 100_000
  learning_starts: 1000
