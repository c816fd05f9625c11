# Trial 0 of 1 in the study sac: last_10_average_returns -11.728460237383842 after 140 steps.
# Trained with python 3.11.7, rl-tuner 0.1.0, torch 2.13.0+cpu, gymnasium 1.4.0, ale-py 0.12.1, numpy 2.4.6.
# Provisional: no trial has completed, and this one stopped short of steps.
name: sac-trial-0
algorithm: sac
env:
  id: slide:Slide
  kwargs:
    continuous: true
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
  activation_fn: relu
  layer_norm: false
  ortho_init: false
  output_init: null
  conv_layers: null
  features_dim: 512
  pixel_scale: 255.0
  center_pixels: false
  learning_rate: 0.0003
  lr_schedule: constant
  lr_final_fraction: 0.0
  lr_step_fraction: 0.25
  lr_step_factor: 0.5
  optimizer:
    name: adam
    beta1: 0.9
    beta2: 0.999
  adam_eps: 1.0e-08
  weight_decay: 0.0
  max_grad_norm: null
  buffer_size: 300
  replay:
    name: uniform
    alpha: 0.6
    beta: 0.4
  hindsight: null
  learning_starts: 20
  batch_size: 8
  gamma: 0.99
  n_steps: 1
  tau: 0.005
  train_freq: 2
  gradient_steps: 1
  reward_scale: 1.0
  normalize_observations: false
  normalize_rewards: false
  net_arch: [4]
  network:
    name: mlp
    first_width: null
    dropout: 0.0
    layer_norm: null
    init_scale: 1.0
  n_critics: 2
  critic_action_layer: 0
  actor_learning_rate: null
  critic_learning_rate: null
  critic_weight_decay: null
  target_network: true
  functional_regularization: 0.0
  target_update_interval: 1
  ent_coef: auto
  target_entropy: -1.0
  ent_coef_learning_rate: null
  target_value_noise: 0.0
  target_perturbations: 0
  target_perturbation_std: 0.1
import_path: [../..]
