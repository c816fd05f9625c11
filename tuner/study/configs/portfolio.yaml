# Settings that are known to work. A key that an entry leaves out has its default.
#
# tasks    each task that the entry was made for, without its version, and the steps that it ran for
# traits   what those tasks have, of: image, grid, wide, goal, branches, agents
# sparse   whether a random policy is rarely rewarded
# partial  whether it ran with something that we lack, so that the rest may not be enough
# discrete whether their actions are, for an algorithm that takes either kind
entries:
  # The figures of RL Baselines3 Zoo 2.9.2 (Antonin Raffin and others, MIT licence), hyperparams/*.yml.
  - algorithms: [dqn]
    tasks: {LunarLander: 100_000, Acrobot: 100_000}
    params: {learning_rate: 6.3e-4, batch_size: 128, buffer_size: 50_000, learning_starts: 0,
      target_update_interval: 250, train_freq: 4, gradient_steps: -1, exploration_fraction: 0.12,
      exploration_final_eps: 0.1, net_arch: [256, 256]}
  - algorithms: [dqn]
    tasks: {CartPole: 50_000}
    params: {learning_rate: 2.3e-3, batch_size: 64, buffer_size: 100_000, learning_starts: 1000,
      target_update_interval: 10, train_freq: 256, gradient_steps: 128, exploration_fraction: 0.16,
      exploration_final_eps: 0.04, net_arch: [256, 256]}
  - algorithms: [dqn]
    tasks: {MountainCar: 120_000}
    sparse: true
    params: {learning_rate: 4e-3, batch_size: 128, buffer_size: 10_000, learning_starts: 1000,
      gamma: 0.98, target_update_interval: 600, train_freq: 16, gradient_steps: 8,
      exploration_fraction: 0.2, exploration_final_eps: 0.07, net_arch: [256, 256]}
  - algorithms: [dqn]
    tasks: {atari: 10_000_000} # any game
    traits: [image]
    params: {buffer_size: 100_000, learning_starts: 100_000, target_update_interval: 1000,
      exploration_final_eps: 0.01, conv_layers: [[32, 8, 4], [64, 4, 2], [64, 3, 1]], net_arch: []}

  - algorithms: [sac]
    tasks: {Pendulum: 20_000}
    params: {learning_rate: 1e-3, net_arch: [256, 256]}
  - algorithms: [sac]
    tasks: {LunarLanderContinuous: 500_000}
    params: {learning_rate: 7.3e-4, lr_schedule: linear, tau: 0.01, learning_starts: 10_000,
      net_arch: [400, 300]}
  - algorithms: [sac]
    tasks: {HalfCheetah: 1_000_000, Ant: 1_000_000, Hopper: 1_000_000, Walker2d: 1_000_000,
      Humanoid: 2_000_000}
    traits: [wide]
    params: {learning_starts: 10_000, net_arch: [256, 256]}
  - algorithms: [sac]
    tasks: {Swimmer: 1_000_000}
    params: {gamma: 0.999, learning_starts: 10_000, net_arch: [256, 256]}
  - algorithms: [sac]
    tasks: {BipedalWalkerHardcore: 10_000_000}
    traits: [wide]
    params: {learning_rate: 7.3e-4, lr_schedule: linear, ent_coef: 0.005, tau: 0.01,
      learning_starts: 10_000, net_arch: [400, 300]}
  - algorithms: [sac]
    tasks: {FetchReach: 20_000}
    traits: [goal, wide]
    sparse: true
    params: {learning_rate: 1e-3, gamma: 0.95, learning_starts: 1000, normalize_observations: true,
      normalize_rewards: true, hindsight: {name: future, k: 4}, net_arch: [64, 64]}
  # These three ran with state-dependent exploration. The second made 64 updates every 64 steps.
  - algorithms: [sac]
    tasks: {HalfCheetahBulletEnv: 1_000_000, AntBulletEnv: 1_000_000, ReacherBulletEnv: 300_000,
      InvertedDoublePendulumBulletEnv: 500_000, InvertedPendulumSwingupBulletEnv: 300_000}
    traits: [wide]
    partial: true
    params: &bullet {learning_rate: 7.3e-4, buffer_size: 300_000, gamma: 0.98, tau: 0.02,
      train_freq: 8, gradient_steps: 8, learning_starts: 10_000, net_arch: [400, 300]}
  - algorithms: [sac]
    tasks: {BipedalWalker: 500_000}
    traits: [wide]
    partial: true
    params: {<<: *bullet, train_freq: 64, gradient_steps: 64}
  - algorithms: [sac]
    tasks: {MountainCarContinuous: 50_000}
    sparse: true
    partial: true
    params: {buffer_size: 50_000, batch_size: 512, ent_coef: 0.1, train_freq: 32, gradient_steps: 32,
      gamma: 0.9999, tau: 0.01, learning_starts: 0, net_arch: [64, 64]}

  - algorithms: [td3, ddpg]
    tasks: {Pendulum: 20_000, LunarLanderContinuous: 300_000, BipedalWalker: 1_000_000}
    params: &deterministic {gamma: 0.98, buffer_size: 200_000, learning_starts: 10_000,
      net_arch: [400, 300]}
  - algorithms: [td3, ddpg]
    tasks: {MountainCarContinuous: 300_000}
    sparse: true
    params: {noise_type: ornstein_uhlenbeck, noise_std: 0.5, net_arch: [400, 300]}
  - algorithms: [td3, ddpg]
    tasks: {HalfCheetah: 1_000_000, Ant: 1_000_000, Hopper: 1_000_000, Walker2d: 1_000_000,
      Humanoid: 2_000_000}
    traits: [wide]
    params: {learning_starts: 10_000, net_arch: [400, 300]}
  - algorithms: [td3, ddpg]
    tasks: {Swimmer: 1_000_000}
    params: {gamma: 0.9999, learning_starts: 10_000, net_arch: [400, 300]}
  - algorithms: [td3, ddpg]
    tasks: {HalfCheetahBulletEnv: 1_000_000, AntBulletEnv: 1_000_000, HopperBulletEnv: 1_000_000,
      Walker2DBulletEnv: 1_000_000, ReacherBulletEnv: 300_000}
    traits: [wide]
    params: {<<: *deterministic, learning_rate: 7e-4}

  - algorithms: [ppo]
    tasks: {CartPole: 100_000}
    discrete: true
    n_envs: 8
    params: {learning_rate: 1e-3, lr_schedule: linear, n_steps: 32, batch_size: 256, n_epochs: 20,
      gamma: 0.98, gae_lambda: 0.8, clip_range_schedule: linear, net_arch: [64, 64]}
  - algorithms: [ppo]
    tasks: {LunarLander: 1_000_000, LunarLanderContinuous: 1_000_000}
    n_envs: 16
    params: {n_steps: 1024, n_epochs: 4, gamma: 0.999, gae_lambda: 0.98, ent_coef: 0.01,
      net_arch: [64, 64]}
  - algorithms: [ppo]
    tasks: {MountainCar: 1_000_000}
    discrete: true
    sparse: true
    n_envs: 16
    params: &normalized {n_steps: 16, n_epochs: 4, gae_lambda: 0.98, net_arch: [64, 64],
      normalize_observations: true, normalize_rewards: true}
  - algorithms: [ppo]
    tasks: {Acrobot: 1_000_000}
    discrete: true
    n_envs: 16
    params: {<<: *normalized, n_steps: 256, gae_lambda: 0.94}
  - algorithms: [ppo]
    tasks: {Pendulum: 100_000}
    discrete: false
    n_envs: 4
    params: {learning_rate: 1e-3, n_steps: 1024, gamma: 0.9, use_sde: true, sde_sample_freq: 4,
      net_arch: [64, 64]}
  - algorithms: [ppo]
    tasks: {MountainCarContinuous: 20_000}
    discrete: false
    sparse: true
    params: {<<: *normalized, learning_rate: 7.77e-5, n_steps: 8, batch_size: 256, n_epochs: 10,
      gamma: 0.9999, gae_lambda: 0.9, clip_range: 0.1, ent_coef: 0.00429, vf_coef: 0.19,
      max_grad_norm: 5, use_sde: true, log_std_init: -3.29, ortho_init: false}
  - algorithms: [ppo]
    tasks: {Ant: 1_000_000}
    traits: [wide]
    discrete: false
    params: &mujoco {net_arch: [64, 64], normalize_observations: true, normalize_rewards: true}
  - algorithms: [ppo]
    tasks: {Swimmer: 1_000_000}
    discrete: false
    n_envs: 4
    params: {<<: *mujoco, learning_rate: 6e-4, n_steps: 1024, batch_size: 256, gamma: 0.9999,
      gae_lambda: 0.98}
  - algorithms: [ppo]
    tasks: {BipedalWalker: 5_000_000}
    traits: [wide]
    discrete: false
    n_envs: 32
    params: {<<: *mujoco, gamma: 0.999, clip_range: 0.18}
  - algorithms: [ppo]
    tasks: {HalfCheetah: 1_000_000}
    traits: [wide]
    discrete: false
    params: &cheetah {<<: *mujoco, learning_rate: 2.0633e-5, n_steps: 512, n_epochs: 20, gamma: 0.98,
      gae_lambda: 0.92, clip_range: 0.1, ent_coef: 0.000401762, vf_coef: 0.58096, max_grad_norm: 0.8,
      log_std_init: -2, ortho_init: false, activation_fn: relu, net_arch: [256, 256]}
  - algorithms: [ppo]
    tasks: {Hopper: 1_000_000}
    traits: [wide]
    discrete: false
    params: {<<: *cheetah, learning_rate: 9.80828e-5, batch_size: 32, n_epochs: 5, gamma: 0.999,
      gae_lambda: 0.99, clip_range: 0.2, ent_coef: 0.00229519, vf_coef: 0.835671, max_grad_norm: 0.7}
  - algorithms: [ppo]
    tasks: {Walker2d: 1_000_000}
    traits: [wide]
    discrete: false
    params: {<<: *mujoco, learning_rate: 5.05041e-5, n_steps: 512, batch_size: 32, n_epochs: 20,
      clip_range: 0.1, ent_coef: 0.000585045, vf_coef: 0.871923, max_grad_norm: 1}
  - algorithms: [ppo]
    tasks: {atari: 10_000_000}
    traits: [image]
    discrete: true
    n_envs: 8
    params: {learning_rate: 2.5e-4, lr_schedule: linear, n_steps: 128, batch_size: 256, n_epochs: 4,
      clip_range: 0.1, clip_range_schedule: linear, ent_coef: 0.01,
      conv_layers: [[32, 8, 4], [64, 4, 2], [64, 3, 1]], net_arch: []}

  # Baselines of bundled studies and benchmarks, whose results are in docs/measurements.md.
  - algorithms: [dqn]
    tasks: {Pong: 200_000}
    traits: [image]
    sparse: true
    n_envs: 8
    params: {learning_rate: 1e-3, n_steps: 6, gamma: 0.97, target_update_interval: 1000,
      conv_layers: &small [[16, 4, 2], [32, 4, 2], [32, 3, 2]], features_dim: 256, net_arch: [],
      layer_norm: true, dueling: true, center_pixels: true, pixel_scale: 32, lr_schedule: linear,
      lr_final_fraction: 0.1, adam_eps: 1e-5, batch_size: 64, train_freq: 1, buffer_size: 60_000,
      replay: proportional, learning_starts: 5000, exploration_final_eps: 0.002}
  - algorithms: [dqn]
    tasks: {CarRacing: 20_000}
    traits: [image]
    partial: true # its table of actions, and their weights
    params: {learning_rate: 5e-4, gamma: 0.95, n_steps: 4, conv_layers: *small, features_dim: 256,
      net_arch: [], layer_norm: true, dueling: true, center_pixels: true, pixel_scale: 32,
      batch_size: 64, train_freq: 2, target_update_interval: 250, learning_starts: 1000,
      exploration_fraction: 0.3, exploration_final_eps: 0.02}
  - algorithms: [dqn]
    tasks: {MiniGrid-Empty-5x5: 10_000}
    traits: [image]
    sparse: true
    params: {learning_rate: 1e-3, gamma: 0.9, n_steps: 3, conv_layers: [[16, 3, 1]], features_dim: 64,
      net_arch: [], target_update_interval: 200, learning_starts: 500, exploration_fraction: 0.4}
  - algorithms: [dqn]
    tasks: {tiger_deer: 15_000}
    traits: [grid, agents]
    sparse: true
    partial: true # the weights of its random actions
    params: {learning_rate: 5e-4, gamma: 0.9, n_steps: 3, replay: proportional, net_arch: [128, 128],
      batch_size: 128, train_freq: 1, buffer_size: 100_000, target_update_interval: 500,
      learning_starts: 500, exploration_fraction: 0.4}
  - algorithms: [dqn]
    tasks: {Portfolio: 20_000}
    traits: [branches]
    params: {learning_rate: 1e-3, gamma: 0.5, net_arch: [32], batch_size: 128,
      target_update_interval: 500, learning_starts: 1000}
  - algorithms: [sac]
    tasks: {GoalReacher: 15_000}
    traits: [goal]
    sparse: true
    params: {learning_rate: 3e-3, gamma: 0.9, hindsight: {name: future, k: 4},
      normalize_observations: true, ent_coef: auto_0.1, net_arch: [64, 64], learning_starts: 1000}
  - algorithms: [sac]
    tasks: {Pendulum: 10_000}
    params: {learning_rate: 1e-3, gamma: 0.98, tau: 0.01, batch_size: 128, net_arch: [64, 64]}
