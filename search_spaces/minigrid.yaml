# DQN on MiniGrid, from its view, direction and mission text. Needs the minigrid extra.
algorithm: dqn
env: minigrid:MiniGrid-Empty-5x5-v0
steps: 10_000
trials: 12
params:
  learning_rate: {loguniform: [1e-4, 3e-3]}
  gamma: {one_minus: {loguniform: [0.02, 0.2]}}
  n_steps: {int: [1, 5]}
  features_dim: 64
  target_update_interval: 200
  learning_starts: 500
  exploration_fraction: 0.4
baseline: {learning_rate: 1e-3, gamma: 0.9, n_steps: 3}
