# SAC with hindsight on FetchReach, whose reward is sparse. Needs the robotics extra.
algorithm: sac
env: gymnasium_robotics:FetchReach-v4
steps: 10_000
trials: 16
objective: success_rate
eval: {every: 1000, episodes: 20}
params:
  hindsight:
    name: {choice: [future, final, episode]}
    k: {int: [1, 8]}
  learning_rate: {loguniform: [3e-4, 5e-3]}
  gamma: {one_minus: {loguniform: [0.02, 0.2]}}
  normalize_observations: true
  ent_coef: auto_0.1
  net_arch: [64, 64]
  learning_starts: 1000
baseline: {hindsight: {name: future, k: 4}, learning_rate: 1e-3, gamma: 0.95}
