"""The two bundled environments. Importing this package registers them."""

import gymnasium as gym

gym.register("tuner/GoalReacher-v0", f"{__name__}.reacher:GoalReacher", max_episode_steps=50)
gym.register("tuner/Portfolio-v0", f"{__name__}.portfolio:Portfolio")
