"""Tabular Q-learning on a cliff: a plain script that only prints, and knows of no tuner."""

import argparse
import random
from collections import defaultdict

WIDTH, HEIGHT, MAX_EPISODE_STEPS = 8, 3, 100
MOVES = ((1, 0), (0, 1), (-1, 0), (0, -1))

parser = argparse.ArgumentParser()
parser.add_argument("--learning-rate", type=float, default=0.01)
parser.add_argument("--epsilon", type=float, default=0.3)
parser.add_argument("--seed", type=int, default=0)
parser.add_argument("--total-timesteps", type=int, default=20_000)
args = parser.parse_args()

random.seed(args.seed)
q: defaultdict[tuple[int, int], list[float]] = defaultdict(lambda: [0.0] * len(MOVES))
state, total, length = (0, 0), 0, 0
for step in range(1, args.total_timesteps + 1):
    explores = random.random() < args.epsilon
    action = random.randrange(len(MOVES)) if explores else q[state].index(max(q[state]))
    x = min(max(state[0] + MOVES[action][0], 0), WIDTH - 1)
    y = min(max(state[1] + MOVES[action][1], 0), HEIGHT - 1)
    fell, arrived = y == 0 and 0 < x < WIDTH - 1, (x, y) == (WIDTH - 1, 0)
    successor, reward = ((0, 0), -20) if fell else ((x, y), -1)
    target = reward + (0 if arrived else max(q[successor]))
    q[state][action] += args.learning_rate * (target - q[state][action])
    state, total, length = successor, total + reward, length + 1
    if arrived or length == MAX_EPISODE_STEPS:
        print(f"global_step={step}, episodic_return={total}")
        state, total, length = (0, 0), 0, 0
