"""Expected SARSA as a custom learner. The tuner provides the loop, the replay and the search."""

from copy import deepcopy
from typing import Any

import torch
from torch import Tensor, nn


class ExpectedSarsa:
    discrete = True

    def __init__(
        self, task: Any, learning_rate: float = 1e-3, epsilon: float = 0.05, width: int = 64
    ) -> None:
        self.task, self.epsilon = task, epsilon
        (inputs,) = task.observation_shape
        hidden = (nn.Linear(inputs, width), nn.ReLU(), nn.Linear(width, width), nn.ReLU())
        self.q = nn.Sequential(*hidden, nn.Linear(width, task.n_actions)).to(task.device)
        self.target = deepcopy(self.q)
        self.adam = torch.optim.Adam(self.q.parameters(), learning_rate)

    def act(self, observations: Tensor, explore: bool) -> Tensor:
        best: Tensor = self.q(observations).argmax(-1)
        if not explore:
            return best
        exploring = torch.rand(best.shape) < max(self.epsilon, 1 - 5 * self.task.progress)
        return torch.where(exploring, torch.randint(self.task.n_actions, best.shape), best.cpu())

    def update(self, batch: Any) -> Tensor:
        with torch.no_grad():
            next_q = self.target(batch.successor)
            value = torch.lerp(next_q.amax(-1), next_q.mean(-1), self.epsilon)
        q = self.q(batch.observation).gather(-1, batch.action[:, None])[:, 0]
        errors: Tensor = q - (batch.reward + batch.discount * value)
        self.adam.zero_grad()
        (batch.weight * errors.square()).mean().backward()
        self.adam.step()
        with torch.no_grad():
            for target, online in zip(self.target.parameters(), self.q.parameters(), strict=True):
                target.lerp_(online, 0.01)
        return errors

    def state_dict(self) -> dict[str, Any]:
        return {name: getattr(self, name).state_dict() for name in ("q", "target", "adam")}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        for name, saved in state.items():
            getattr(self, name).load_state_dict(saved)
