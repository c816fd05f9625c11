# Trial 1 of 3 in the study small: eval_return 10.5 after 400 steps.
# Confirmed on 2 fresh seeds: mean 9.5, 95% interval 3.1469 to 15.8531. That is the figure to quote.
# Trained with python 3.11.7, rl-tuner 0.1.0, torch 2.13.0+cpu, gymnasium 1.4.0, ale-py 0.12.1, numpy 2.4.6.
name: small-trial-1
algorithm: dqn
env:
  id: CartPole-v1
  kwargs: {}
  wrappers: []
  n_envs: 1
steps: 400
seed: 946841745
seeds: 1
objective: eval_return
eval:
  every: 100
  episodes: 2
  epsilon: 0.0
compile: false
resources:
  cpu: 1.0
params:
  activation_fn: relu
  layer_norm: false
  conv_layers: null
  features_dim: 512
  pixel_scale: 255.0
  center_pixels: false
  learning_rate: 0.0012952654365340954
  lr_schedule: constant
  lr_final_fraction: 0.0
  adam_eps: 1.0e-08
  max_grad_norm: 10.0
  buffer_size: 1000000
  replay:
    name: uniform
    alpha: 0.6
    beta: 0.4
  learning_starts: 100
  batch_size: 32
  gamma: 0.99
  n_steps: 1
  tau: 1.0
  train_freq: 4
  gradient_steps: 1
  net_arch: [4]
  target_update_interval: 10000
  exploration_fraction: 0.1
  exploration_initial_eps: 1.0
  exploration_final_eps: 0.05
  double: false
  dueling: false
evidence:
  search_score: 10.5
  confirmed:
    trial: 1
    seeds: [2030672811, 892467016]
    scores: [10.0, 9.0]
    mean: 9.5
    iqm: 9.5
    interval: [3.146897631912653, 15.853102368087347]
    failed_seeds: []
    last_10_average_returns:
      mean: 9.55
      iqm: 9.55
      interval: [5.102828342338851, 13.99717165766115]
    eval_return:
      mean: 9.5
      iqm: 9.5
      interval: [3.146897631912653, 15.853102368087347]
    candidates:
    - trial: 1
      dropped: false
      seeds: [526346429, 349165479]
      scores: [10.5, 9.5]
      mean: 10.0
      iqm: 10.0
      interval: [3.646897631912653, 16.35310236808735]
      failed_seeds: []
    - trial: 0
      dropped: false
      seeds: [526346429, 349165479]
      scores: [10.5, 9.5]
      mean: 10.0
      iqm: 10.0
      interval: [3.646897631912653, 16.35310236808735]
      failed_seeds: []
    baseline:
      trial: 0
      seeds: [0, 526346429, 349165479]
      scores: [9.5, 10.5, 9.5]
      mean: 9.833333333333334
      iqm: 9.833333333333334
      interval: [8.39911575675018, 11.267550909916487]
      failed_seeds: []
      last_10_average_returns:
        mean: 9.733333333333333
        iqm: 9.733333333333333
        interval: [8.93479478218892, 10.531871884477745]
      eval_return:
        mean: 9.833333333333334
        iqm: 9.833333333333334
        interval: [8.39911575675018, 11.267550909916487]
    difference:
      mean: -0.3333333333333339
      interval: [-3.0554439200246124, 2.3887772533579446]
    verdict: no better
    caveats: []
  cost:
    seconds: 19.14128017425537
    trials: 3
    search_steps: 1200
    confirmation_runs: 6
    confirmation_steps: 2400
  versions:
    python: 3.11.7
    rl-tuner: 0.1.0
    torch: 2.13.0+cpu
    gymnasium: 1.4.0
    ale-py: 0.12.1
    numpy: 2.4.6
