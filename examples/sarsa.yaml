algorithm: sarsa:ExpectedSarsa
env: CartPole-v1
steps: 20_000
trials: 8
params:
  learning_rate: {loguniform: [1e-4, 1e-2]}   # the constructor's
  n_steps: {int: [1, 5]}                      # the loop's, as are the next two
  batch_size: 64
  train_freq: 4
