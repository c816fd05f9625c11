# What the keys of a study file mean: for the JSON Schema, the manual, and the comments of `init`.
# A top-level key has its default and its meaning, in which links lead to the manual's pages.
study:
  algorithm: [required, "`dqn`, `td3`, `ddpg` or `sac`, [your own](own-learners.md) as `module:attribute`, or [a choice of them](study-file.md#several-algorithms)"]
  env: [required, "an id, `module:attribute` or [a mapping](environments.md); or [a list of tasks](study-file.md#several-tasks)"]
  steps: [required, "environment steps for one seed of a full trial, summed over `n_envs`"]
  params: ["", "[hyperparameters](learners.md): a plain value is fixed, and a distribution is searched"]
  name: [the file's stem, "names the study's folder under `runs/`"]
  trials: ["20; for `grid`, the whole grid and the baseline", "configurations to try, the baseline included; fewer if the space holds fewer"]
  time_limit: [none, "wall time of one `run` or `resume`, such as `90s`, `45m` or `1h30m`, confirmation included; reaching it prunes the running trials and finishes the study"]
  seed: ["0", "every random choice derives from it; a trial repeats exactly, a parallel search's order need not"]
  seeds: ["1", "seeds trained for each trial, as one batched model; the score is their mean"]
  objective: ["`last_10_average_returns`", "[the score](study-file.md#objectives) that the search raises"]
  search: ["`tpe`", "[the searcher](method.md#searchers): `tpe`, `optuna`, `random`, `grid`, or `{name: tpe, random_starts: 10}`"]
  scheduler: ["`asha`", "[the scheduler](method.md#schedulers): `asha`, `median`, `none`, or `{name: asha, grace_steps: 10_000, reduction_factor: 3}`"]
  baseline: [the algorithm's defaults, "values of the searched keys [to compare the winner with](study-file.md#the-baseline), or `false`"]
  confirm: ["on", "[retraining on fresh seeds](method.md#confirmation): `{top: K, seeds: N}` or `false`"]
  resources: ["`{cpu: 1}`", "`cpu` and `gpu` for one trial; fractions are allowed, and `gpu: 0` keeps it on the CPU"]
  eval: [at the end, "[playing the greedy policy](study-file.md#evaluation): `{every, episodes, epsilon, max_steps, n_envs}`"]
  eval_env: ["`env`", "a fixed environment to evaluate on, with the same observations and actions"]
  test_kwargs: ["", "`kwargs` that replace `eval_env`'s on the seeds that publish the result, such as held-out data; nothing is chosen on them"]
  compile: ["`auto`", "`true`, `false`, or `auto` to compile where that pays back"]
  storage: [the study's folder, "a shared folder or `s3://bucket/prefix` [for checkpoints](clusters.md#storage)"]
  checkpoint_every: ["30 s, or more if saving is slow", "the time [between checkpoints](resuming.md#checkpoints)"]
  step_timeout: [a minute or more, "a trial that is silent for so long is [taken for hung](resuming.md#bad-trials)"]
  import_path: ["", "folders in which to find `module:attribute`, relative to the file; exports set it"]
  warm_start: ["", "the folder of an earlier study, or a list of them, beside the file or the working directory"]
  start_from: ["", "a study's folder or a file with [weights to begin with](policies.md#starting-from-weights)"]
  prefill: ["", "a dataset or an expert, for [transitions in the replay](policies.md#prefilling-replay) from the start"]
  save_weights: ["", "`{every, marks}`: the steps and scores at which [to save weights](policies.md#saving-weights-on-the-way)"]
  target_score: ["", "a trial that reaches it is completed"]
  wandb: ["off", "[logging to W&B](commands.md#weights--biases): `true`, a project, or `{project, entity, offline}`"]
  evidence: ["", "an export's confirmation, cost and versions; it changes nothing"]

env:
  id: a Gymnasium id, or module:attribute
  kwargs: arguments of the constructor
  wrappers: applied in order
  n_envs: copies that step together
  action_table: actions in the environment's own units, which become its only, discrete ones
  schedules: attributes that change as training goes on
  flatten: treat images and text within a Dict or Tuple as plain numbers
  processes: worker processes that step the copies, or true for one each
  copies: many, one_per_process or one_per_machine; found by trying if left out
  sequential: whether episodes follow one another on one copy; found by trying if copies is left out
  team: the PettingZoo agents that learn
  others: module:function that acts for the other agents
  from_pixels: see what the environment renders
  screen_size: a side, or [height, width]
  grayscale: one channel in place of three
  frame_stack: frames in an observation
  frame_blend: average the last four frames into one
  frame_skip: frames for an action
  noop_max: most idle actions at the start of an Atari game
  fire_reset: press FIRE at the start of an Atari game
  clip_reward: on Atari, learn from the sign of the reward
  terminal_on_life_loss: on Atari, learn as if a lost life were the end
  score_range: the returns that count as 0 and 1 in a list of tasks
  squash_score: whether returns beyond that range count ever less; by default, if the range was guessed

params:
  learning_rate: the optimiser's step size
  lr_schedule: how the learning rate falls
  lr_final_fraction: where its schedule ends, as a share of the learning rate
  lr_step_fraction: share of the steps between falls of a step schedule
  lr_step_factor: what each of those falls multiplies by
  optimizer: Adam or RMSprop, with its options
  adam_eps: Adam's epsilon
  weight_decay: added to the gradient
  max_grad_norm: clips the gradient's norm
  buffer_size: transitions kept for each seed
  replay: how transitions are drawn
  hindsight: swap goals for those that were reached
  learning_starts: steps of random actions before the first update
  batch_size: transitions in an update
  gamma: the discount
  n_steps: rewards summed before bootstrapping
  tau: how far a target network moves
  train_freq: vector steps between rounds of updates
  gradient_steps: updates in a round; -1 for one for each step collected
  target_update_interval: between moves of the target network, in steps for DQN and updates for SAC
  reward_scale: multiplies the rewards that are learned from
  normalize_observations: by their running mean and deviation
  normalize_rewards: by the running deviation of the discounted return
  net_arch: widths of the hidden layers
  network: the family of the hidden layers
  activation_fn: relu, tanh, elu, leaky_relu, gelu or silu
  layer_norm: before each dense layer's activation
  ortho_init: start with orthogonal weights
  output_init: the last layer starts within this of 0
  conv_layers: filters, kernel and stride of each convolution
  features_dim: width of the dense layer after the convolutions
  pixel_scale: pixels are divided by this
  center_pixels: subtract the mean image of the warm-up
  loss: of the Q-values
  double: the online network picks the next action
  dueling: a value and advantages
  noisy: dense layers with learned noise
  noisy_std: where that noise starts
  recurrent: a GRU over the last observations
  log_q_values: report each action's mean value
  exploration_initial_eps: the first chance of a random action
  exploration_final_eps: the last chance of a random action
  exploration_schedule: how that chance falls
  exploration_fraction: share of the steps in which exploration falls
  exploration_decay: a multiplicative schedule's factor for each episode
  random_action_weights: how likely each random action is
  n_critics: the target takes their minimum
  critic_action_layer: the critic's layers before the action joins
  actor_learning_rate: in place of learning_rate
  critic_learning_rate: in place of learning_rate
  critic_weight_decay: in place of weight_decay
  target_network: false bootstraps from the online networks
  functional_regularization: the weight of the critics' distance from a lagging copy
  noise_type: of exploration
  noise_std: of exploration noise, on actions from -1 to 1
  noise_theta: Ornstein-Uhlenbeck's pull towards 0
  noise_dt: Ornstein-Uhlenbeck's time step
  policy_delay: critic updates for each update of the actor
  target_policy_noise: noise on the target's action
  target_noise_clip: the limit of that noise
  preset: the defaults of a paper's DDPG
  ent_coef: the temperature; auto_0.1 learns it from 0.1
  ent_coef_learning_rate: in place of learning_rate
  target_entropy: what a learned temperature aims at
  target_value_noise: noise on the critics' target
  target_perturbations: noisy copies of the next action to average the target over
  target_perturbation_std: their deviation
