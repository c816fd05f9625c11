# SAC on Pendulum.
algorithm: sac
env: Pendulum-v1
steps: 10_000
trials: 20
params:
  learning_rate: {loguniform: [1e-4, 1e-2]}
  gamma: {one_minus: {loguniform: [0.005, 0.1]}}
  tau: {loguniform: [0.002, 0.05]}
  n_steps: {int: [1, 3]}
  ent_coef: {choice: [auto, auto_0.1, {loguniform: [0.01, 0.5]}]}
  net_arch: [64, 64]
