# DQN on CartPole: a whole search in under three minutes on two cores.
algorithm: dqn
env: {id: CartPole-v1, n_envs: 4}
steps: 40_000
trials: 16
time_limit: 170s
params:
  learning_rate: {loguniform: [1e-4, 1e-2]}
  gamma: {one_minus: {loguniform: [0.003, 0.05]}}
  n_steps: {int: [1, 8]}
  target_update_interval: {logint: [50, 1000]}
  exploration_fraction: {uniform: [0.05, 0.3]}
  exploration_final_eps: 0.01
  lr_schedule: linear
  double: true
  batch_size: 64
  train_freq: 1
  learning_starts: 1000
