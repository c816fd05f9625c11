# PPO on CartPole with eight copies.
algorithm: ppo
env: {id: CartPole-v1, n_envs: 8}
steps: 16_000
trials: 24
params:
  learning_rate: {loguniform: [1e-4, 1e-2]}
  n_steps: {choice: [16, 32, 64, 128, 256]}
  batch_size: {choice: [64, 128, 256]}
  n_epochs: {choice: [4, 10, 20]}
  gamma: {one_minus: {loguniform: [0.003, 0.1]}}
  gae_lambda: {uniform: [0.8, 1.0]}
  clip_range: {uniform: [0.1, 0.4]}
  lr_schedule: {choice: [constant, linear]}
baseline: {n_steps: 256} # the default rollout of 2,048 steps, over the eight copies
