"""Two small environments of our own. Importing this registers them."""

import gymnasium as gym

gym.register("tuner/GoalReacher-v0", f"{__name__}.reacher:GoalReacher", max_episode_steps=50)
gym.register("tuner/Portfolio-v0", f"{__name__}.portfolio:Portfolio")
