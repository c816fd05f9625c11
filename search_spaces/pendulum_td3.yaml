# TD3 on Pendulum.
algorithm: td3
env: Pendulum-v1
steps: 15_000
trials: 20
params:
  learning_rate: {loguniform: [1e-4, 1e-2]}
  gamma: {one_minus: {loguniform: [0.005, 0.1]}}
  tau: {loguniform: [0.002, 0.05]}
  noise_std: {uniform: [0.05, 0.4]}
  policy_delay: {int: [1, 3]}
  net_arch: [64, 64]
  learning_starts: 1000
