name: trainer
algorithm: slide:Trainer
env:
  id: slide:Slide
  kwargs: {}
  wrappers: []
  n_envs: 1
steps: 400
seed: 0
seeds: 1
objective: last_10_average_returns
eval:
  episodes: 2
  epsilon: 0.0
compile: false
resources:
  cpu: 1.0
params: {}
import_path: [../..]
