import gymnasium as gym
import numpy as np

from trainables.envs import bundled

gym.register_envs(bundled)


def test_the_reacher_pays_within_its_tolerance_of_a_goal_that_it_can_reach():
    env = gym.make("tuner/GoalReacher-v0", render_mode="rgb_array")
    seen, _ = env.reset(seed=1)
    x, y = seen["desired_goal"]
    elbow = 2 * np.arccos(np.hypot(x, y))
    wanted, rewards = np.array([np.arctan2(y, x) - elbow / 2, elbow]), []
    for _ in range(50):
        angles = np.arctan2(seen["observation"][2:], seen["observation"][:2])
        turn = np.angle(np.exp(1j * (wanted - angles))) / 0.2
        seen, reward, _, truncated, info = env.step(np.float32(turn).clip(-1, 1))
        rewards.append(reward)
    assert (rewards[0], rewards[-1], truncated, info["is_success"]) == (-1, 0, True, True)
    off = np.array([[0.04, 0], [0.04, 0.04]])
    assert env.unwrapped.compute_reward(off, np.zeros((2, 2)), {}).tolist() == [0, -1]
    assert (env.render() != 255).any()
