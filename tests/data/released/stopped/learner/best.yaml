# Trial 0 of 1 in the study learner: last_10_average_returns -4.861476016044617 after 140 steps.
# Trained with python 3.11.7, rl-tuner 0.1.0, torch 2.13.0+cpu, gymnasium 1.4.0, ale-py 0.12.1, numpy 2.4.6.
# Provisional: no trial has completed, and this one stopped short of steps.
name: learner-trial-0
algorithm: slide:Learner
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
params:
  buffer_size: 1000000
  replay:
    name: uniform
    alpha: 0.6
    beta: 0.4
  hindsight: null
  learning_starts: 20
  batch_size: 8
  gamma: 0.99
  n_steps: 1
  train_freq: 1
  gradient_steps: 1
  rate: 0.01
import_path: [../..]
