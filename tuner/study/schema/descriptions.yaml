# Describes each key of a study file, for the JSON Schema, the manual and the comments of `init`.
# A top-level key has [default, description], with links relative to docs/reference/.
# Run `make docs` after an edit.
study:
  algorithm: [required, "`dqn`, `td3`, `ddpg`, `sac`, `ppo`, [your own](../how-to/own-algorithm.md) as `module:attribute`, or [a choice](../how-to/write-a-study.md#compare-algorithms)"]
  env: [required, "a Gymnasium id, `module:attribute`, [a mapping](environments.md), or [a list of tasks](../how-to/write-a-study.md#tune-for-several-tasks)"]
  command: ["", "[your own script](../how-to/own-script.md), in place of `algorithm` and `env`, such as `python train.py --lr {lr} --seed {seed} --steps {steps}`"]
  read: ["required with `command`", "[where its scores are](../how-to/own-script.md#read-its-scores): `{pattern}` or `{tensorboard, tag}`"]
  steps: [required, "environment steps for one seed of a full trial, summed over `n_envs`"]
  params: ["", "[hyperparameters](params.md): a plain value is fixed, and a distribution is searched"]
  require: ["", "[comparisons that every configuration must satisfy](../how-to/invalid-combinations.md), such as `[env.kwargs.fast < env.kwargs.slow]`"]
  name: [the file's stem, "the name of the study's folder under `runs/`"]
  trials: ["as many as fit in `time_limit` or `step_budget`, or else 20; for `grid`, the whole grid and the baseline", "how many configurations to try, including the baseline; fewer if the space has fewer"]
  time_limit: [none, "wall time for one `run` or `resume`, including confirmation, such as `90s` or `1h30m`; at the limit, running trials are pruned"]
  step_budget: [none, "environment steps, summed over seeds and tasks, for the search and the choice of the winner; the seeds that give the reported score come on top, and it is never exceeded by more than one full run"]
  seed: ["0", "the seed from which every random choice derives"]
  seeds: ["1", "seeds for each trial, trained as one batched model; the score is their mean"]
  metrics: ["", "[your own](../how-to/own-objective.md), from each step's `info`, such as `{fuel: {info: fuel_used, per_episode: sum}}`; also `mean`, `last`, `min` and `max`"]
  objective: ["`last_10_average_returns`", "[the metric](study-file.md#objectives) to maximise, or `{metric: NAME, mode: min}`; with `env.schedules` or a searched environment, the default is `eval_return`"]
  constraints: ["", "[limits on metrics](../how-to/own-objective.md#constraints), such as `{fuel: {max: 3.0}}` or `{min: ...}`; a trial that breaks one cannot win while another keeps them all"]
  search: ["`tpe`", "[the searcher](../method.md#searchers): `tpe`, `optuna`, `random`, `grid`, or a mapping such as `{name: tpe, random_starts: 10}`"]
  scheduler: ["`asha`", "[the scheduler](../method.md#schedulers): `asha`, `median`, `none`, or a mapping such as `{name: asha, grace_steps: 10_000}`"]
  baseline: [the algorithm's defaults, "values of the searched keys [to compare the winner with](../how-to/write-a-study.md#set-the-baseline), or `false`"]
  confirm: ["on", "[retraining on fresh seeds](../method.md#confirmation): `{top: K, seeds: N}` or `false`"]
  resources: ["`{cpu: 1}`", "`cpu` and `gpu` for one trial; fractions are allowed, and `gpu: 0` keeps it on the CPU"]
  eval: [at the end, "[evaluation of the greedy policy](study-file.md#evaluation): `{every, episodes, epsilon, max_steps, n_envs}`"]
  eval_env: ["`env`", "a fixed environment to evaluate on, with the same observations and actions"]
  test_kwargs: ["", "`kwargs` that replace `eval_env`'s for the reported result only, such as [held-out data](../how-to/write-a-study.md#hold-out-test-data)"]
  compile: ["`auto`", "`true`, `false`, or `auto` to compile unless the study is too short to gain from it"]
  storage: [the study's folder, "a shared folder or `s3://bucket/prefix` [for checkpoints](../how-to/cluster.md#choose-where-checkpoints-go)"]
  checkpoint_every: ["30 s, or more if saving is slow", "the time [between checkpoints](../how-to/resume.md#what-is-lost)"]
  pack: ["`auto`", "how many runs may [share one batched model](../method.md#packing): `auto`, or a number. 1 turns that off"]
  max_concurrent: ["as many as fit", "the most trials that run at once, and that [an autoscaler is asked for](../how-to/cluster.md#autoscale)"]
  step_timeout: ["a minute or more; none with `--local`", "how long a step may take before the trial [counts as hung](../how-to/troubleshoot.md#a-trial-failed-or-diverged)"]
  import_path: ["", "more folders in which to find `module:attribute`, relative to the file; a `command` starts in the first; exports set it"]
  warm_start: ["", "the folder of [an earlier study](../how-to/write-a-study.md#build-on-an-earlier-study), or a list of them, relative to the file or the working directory"]
  start_from: ["", "a study folder or weights file with [the initial weights](../how-to/policies.md#start-from-trained-weights)"]
  prefill: ["", "a dataset or an expert that [fills the replay buffer](../how-to/policies.md#prefill-the-replay-buffer) before training"]
  save_weights: ["", "`{every, marks}`: the steps and scores at which [to save weights](../how-to/policies.md#save-weights-during-training)"]
  target_score: ["", "a trial that reaches this score ends as completed"]
  wandb: ["off", "[logging to W&B](../how-to/monitor.md#weights-and-biases): `true`, a project, or `{project, entity, offline}`"]
  evidence: ["", "written by `export`: the confirmation, cost and versions; it has no effect"]

env:
  id: a Gymnasium id, or module:attribute
  kwargs: arguments for the environment's constructor
  wrappers: wrappers, applied in order
  n_envs: copies that step together; each copy's step counts towards steps
  action_table: a list of actions, which become the only, discrete ones
  action_mask: DQN and PPO take only the actions that the mask in info allows; on if reset gives one
  schedules: attributes that change during training
  flatten: treat images and text inside a Dict or Tuple as plain numbers
  processes: worker processes that step the copies, or true for one each
  copies: how many copies can be open together; detected if left out
  sequential: whether an episode depends on earlier ones; detected if copies is left out
  team: the PettingZoo agents that learn
  others: a module:function that acts for the other agents
  from_pixels: observe rendered frames
  screen_size: resize frames to a side, or to [height, width]
  grayscale: convert frames to one channel
  frame_stack: frames in one observation
  frame_blend: average the last four frames into one
  frame_skip: frames for one action, whose rewards are summed
  noop_max: the most no-op actions at the start of an Atari game
  fire_reset: press FIRE at the start of an Atari game
  clip_reward: on Atari, learn from the sign of the reward
  terminal_on_life_loss: on Atari, learn as if a lost life ended the episode
  score_range: in a list of tasks, the returns that count as 0 and 1
  squash_score: limit the effect of returns beyond score_range; on if the range was estimated

params:
  learning_rate: the optimiser's step size
  lr_schedule: how every learning rate decays
  lr_final_fraction: the schedule's final rate, as a fraction of learning_rate
  lr_step_fraction: the fraction of the steps between drops of a step schedule
  lr_step_factor: the factor by which each drop multiplies the rate
  optimizer: adam or rmsprop, with PyTorch's options
  adam_eps: Adam's epsilon
  weight_decay: L2 penalty, added to the gradient as in PyTorch's Adam
  max_grad_norm: the norm at which each seed's gradient is clipped
  buffer_size: transitions kept for each seed
  replay: uniform sampling, or prioritised with proportional or rank
  hindsight: relabel goals with ones that were reached
  learning_starts: steps of random actions before the first update
  batch_size: transitions in one update
  gamma: the discount factor
  n_steps: rewards summed before bootstrapping
  tau: how far the target network moves; 1 is a hard copy
  train_freq: vector steps between rounds of updates, or [1, episode]
  gradient_steps: updates in a round; -1 for one for each step collected
  target_update_interval: steps (DQN) or updates (SAC) between target updates
  reward_scale: multiplies the rewards used for learning
  normalize_observations: normalise by the running mean and deviation
  normalize_rewards: divide by the running deviation of the discounted return
  net_arch: widths of the hidden layers
  network: the family of the hidden layers
  activation_fn: relu, tanh, elu, leaky_relu, gelu or silu
  layer_norm: layer normalisation before each dense layer's activation
  ortho_init: start with orthogonal weights and zero biases
  output_init: start the last layer uniformly within this distance of 0
  features_extractor_class: your own torch.nn.Module, as module:attribute, in front of net_arch
  features_extractor_kwargs: the arguments of its constructor, after the observation space
  conv_layers: filters, kernel and stride of each convolution
  features_dim: width of the dense layer after the convolutions
  pixel_scale: divide pixels by this
  center_pixels: subtract the mean image of the warm-up, or of PPO's first rollout
  loss: the loss on the Q-values
  double: double DQN, where the online network picks the next action
  dueling: dueling DQN, with separate value and advantage outputs
  noisy: dense layers with learned noise, for exploration
  noisy_std: the initial size of the learned noise
  recurrent: feed the latest observations through a GRU
  log_q_values: report each action's mean Q-value, as q_0, q_1 and so on
  exploration_initial_eps: the initial probability of a random action
  exploration_final_eps: the final probability of a random action
  exploration_schedule: how the probability of a random action decays
  exploration_fraction: the fraction of the steps over which exploration decays
  exploration_decay: the multiplicative schedule's factor for each episode
  random_action_weights: each action's weight in random actions; one list, or one for each head
  n_critics: how many critics; the target uses their minimum
  critic_action_layer: dense layers of the critic before the action is added
  actor_learning_rate: replaces learning_rate for the actor
  critic_learning_rate: replaces learning_rate for the critics
  critic_weight_decay: replaces weight_decay for the critics
  target_network: false bootstraps from the online networks
  functional_regularization: bootstrap from the online critics, and penalise their squared distance from a lagging copy with this weight
  noise_type: the kind of exploration noise
  noise_std: the deviation of exploration noise, on actions from -1 to 1
  noise_theta: Ornstein-Uhlenbeck noise's pull towards 0
  noise_dt: Ornstein-Uhlenbeck noise's time step
  policy_delay: critic updates for each update of the actor and targets
  target_policy_noise: the deviation of noise on the target action
  target_noise_clip: the limit of the noise on the target action
  preset: use a paper's DDPG defaults
  ent_coef: a fixed temperature, auto to learn it from 1, or auto_0.1 to learn it from 0.1
  ent_coef_learning_rate: replaces learning_rate for the temperature
  target_entropy: the entropy that a learned temperature aims for; auto is minus the action's length
  target_value_noise: the deviation of Gaussian noise on the critics' target
  target_perturbations: noisy copies of the next action to average the target over
  target_perturbation_std: the deviation of those copies
  n_epochs: passes over each rollout
  gae_lambda: the weight of later rewards in an advantage; 0 is one step, and 1 the whole return
  clip_range: how far the ratio of probabilities may leave 1
  clip_range_schedule: how clip_range decays to 0
  clip_range_vf: how far a value may move in one round
  normalize_advantage: standardise the advantages of each batch
  vf_coef: the weight of the value loss
  target_kl: end a round when the policy's divergence passes 1.5 times this
  share_features_extractor: one encoder for the policy and the value
  log_std_init: the logarithm of the initial deviation of continuous actions
  use_sde: explore with state-dependent noise (gSDE)
  sde_sample_freq: vector steps between draws of that noise; -1 for once in a rollout
  rescale_actions: draw actions from -1 to 1, and not in the environment's units

# The keys of `params` that mean something else in this algorithm.
ppo:
  n_steps: a rollout's length, in steps of each copy of the environment
  ent_coef: the weight of the entropy bonus
