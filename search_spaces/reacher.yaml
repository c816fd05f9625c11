# SAC with hindsight on the bundled arm, whose goal shrinks as it learns.
algorithm: sac
env:
  id: tuner/GoalReacher-v0
  schedules:
    tolerance: {start: 0.3, end: 0.05, fraction: 0.5, shape: exponential}
steps: 15_000
trials: 12
objective: success_rate
eval: {every: 1500, episodes: 20}
params:
  learning_rate: {loguniform: [3e-4, 1e-2]}
  gamma: {one_minus: {loguniform: [0.02, 0.2]}}
  hindsight: {name: future, k: {int: [1, 8]}}
  normalize_observations: true
  ent_coef: auto_0.1
  net_arch: [64, 64]
  learning_starts: 1000
baseline: {learning_rate: 3e-3, gamma: 0.9, hindsight: {k: 4}}
