algorithm: dqn
env: skirmish:make
steps: 20_000
trials: 8
params:
  learning_rate: {loguniform: [3e-4, 1e-2]}
  random_action_weights: [5, 5, 1]   # an attack ends the game
  exploration_fraction: 0.5
  target_update_interval: 200
  n_steps: 3
