# DQN on Breakout: Adam against the Nature paper's RMSprop, and the three samplers. For GPUs.
algorithm: dqn
env: {id: BreakoutNoFrameskip-v4, n_envs: 8}
steps: 5_000_000
trials: 30
eval: {epsilon: 0.01} # a greedy player may never serve the next ball
params:
  learning_rate: {loguniform: [3e-5, 5e-4]}
  optimizer: {choice: [adam, {name: rmsprop, alpha: 0.95, eps: 1e-2, centered: true}]}
  replay: {choice: [uniform, proportional, rank]}
  n_steps: {int: [1, 5]}
  target_update_interval: {logint: [1000, 20_000]}
  double: true
  dueling: true
  batch_size: 64
  train_freq: 1
  buffer_size: 300_000
  learning_starts: 20_000
  exploration_final_eps: 0.01
