# TD3 with prioritised replay on Hopper. Needs the mujoco extra.
algorithm: td3
env: Hopper-v5
steps: 300_000
trials: 24
params:
  tau: {loguniform: [0.001, 0.05]}
  gamma: {one_minus: {loguniform: [0.002, 0.03]}}
  replay:
    name: proportional
    alpha: {uniform: [0, 1]}
    beta: {uniform: [0, 1]}
  learning_rate: 3e-4
  net_arch: [256, 256]
  learning_starts: 10_000
