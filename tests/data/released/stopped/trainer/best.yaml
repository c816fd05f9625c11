# Trial 0 of 1 in the study trainer: last_10_average_returns -2.125295323133469 after 160 steps.
# Trained with python 3.11.7, rl-tuner 0.1.0, torch 2.13.0+cpu, gymnasium 1.4.0, ale-py 0.12.1, numpy 2.4.6.
# Provisional: no trial has completed, and this one stopped short of steps.
name: trainer-trial-0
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
