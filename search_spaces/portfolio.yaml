# DQN with a hold, buy or sell head for each asset. It trains on the first 60% of the days, the winner
# is chosen on the next 20%, and the confirmed result is that of the last 20%.
# For prices of your own, add `prices: file.csv` to the `kwargs` of `env` and `eval_env`.
algorithm: dqn
env: {id: tuner/Portfolio-v0, kwargs: {span: [0, 0.6]}}
eval_env: {id: tuner/Portfolio-v0, kwargs: {span: [0.6, 0.8]}}
test_kwargs: {span: [0.8, 1]}
objective: eval_return
steps: 20_000
trials: 16
params:
  learning_rate: {loguniform: [1e-4, 3e-3]}
  gamma: {uniform: [0.1, 0.9]}
  net_arch: {choice: [[32], [64, 64]]}
  batch_size: 128
  target_update_interval: 500
  learning_starts: 1000
baseline: {learning_rate: 1e-3, gamma: 0.5, net_arch: [32]}
