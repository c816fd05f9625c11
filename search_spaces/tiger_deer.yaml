# Tigers that share one DQN hunt deer that move at random. Needs the multiagent extra.
algorithm: dqn
env:
  id: magent2.environments.tiger_deer_v4:parallel_env
  kwargs: {map_size: 45, max_cycles: 200}
  team: tiger
steps: 15_000
trials: 12
params:
  learning_rate: {loguniform: [1e-4, 3e-3]}
  gamma: {one_minus: {loguniform: [0.02, 0.2]}}
  n_steps: {int: [1, 5]}
  # Only two tigers that bite one deer at once are paid, which is rare by chance.
  random_action_weights: [0, 1, 1, 1, 1, 3, 3, 3, 3] # waiting, four moves, four attacks
  replay: proportional
  net_arch: [128, 128]
  batch_size: 128
  train_freq: 1
  buffer_size: 100_000
  target_update_interval: 500
  learning_starts: 500
  exploration_fraction: 0.4
baseline: {learning_rate: 5e-4, gamma: 0.9, n_steps: 3}
