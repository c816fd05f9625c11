algorithm: ppo:Trainer
env: CartPole-v1
steps: 20_480
trials: 8
params:
  learning_rate: {loguniform: [1e-4, 1e-2]}
  gamma: {one_minus: {loguniform: [0.002, 0.1]}}
  n_steps: {choice: [256, 512, 1024]}
  n_epochs: 5
