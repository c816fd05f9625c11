"""A simulator that calls its bot, as StarCraft II does, and the few lines that make it learn."""

import random
from collections.abc import Callable
from typing import Any

import numpy as np
from gymnasium.spaces import Box, Discrete

from tuner import CallingEnv

MINE, RECRUIT, ATTACK = range(3)
TURNS = 20


class Game:
    """Stands for a simulator that you cannot change: it has the loop, and calls `on_step`."""

    def __init__(self, seed: int) -> None:
        self.turn, self.gold, self.army, self.enemy = 0, 0, 0, random.Random(seed).randint(2, 6)

    def run(self, on_step: Callable[["Game"], int]) -> bool:
        """Whether the bot won."""
        for self.turn in range(TURNS):
            order = on_step(self)
            if order == ATTACK:
                return self.army > self.enemy
            if order == MINE:
                self.gold += 2
            elif self.gold:
                self.gold, self.army = self.gold - 1, self.army + 1
        return False


def look(game: Game) -> Any:
    return np.array([game.turn / TURNS, min(game.gold, 2), game.army / 4, game.enemy / 4], "f4")


def play(agent: Callable[..., int], seed: int) -> tuple[Any, float]:
    game = Game(seed)
    won = game.run(lambda game: agent(look(game), reward=0.0))
    return look(game), float(won)


def make() -> CallingEnv:
    return CallingEnv(play, Box(0, TURNS, (4,)), Discrete(3))
