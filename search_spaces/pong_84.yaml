# DQN on Pong with the Nature network at 84x84. For a cluster of GPUs: run it with --address.
algorithm: dqn
env: {id: PongNoFrameskip-v4, n_envs: 8}
steps: 1_000_000
trials: 40
scheduler: {name: asha, grace_steps: 250_000}
params:
  learning_rate: {loguniform: [3e-5, 1e-3]}
  gamma: {one_minus: {loguniform: [0.005, 0.04]}}
  n_steps: {int: [1, 8]}
  target_update_interval: {logint: [500, 10_000]}
  dueling: {choice: [false, true]}
  double: true
  adam_eps: 1.5e-4
  batch_size: 64
  train_freq: 1 # one update for each step of the eight games
  buffer_size: 100_000
  learning_starts: 10_000
  exploration_final_eps: 0.01
