"""A learner and a trainer as users write them for a GPU."""

import torch


class Jitter:
    """Draws on its device, and loads its state by assignment, wherever the tensors are."""

    def __init__(self, task):
        self.device, self.n_actions = task.device, task.n_actions
        self.state = {"weights": [torch.randn(*task.observation_shape, device=self.device)]}
        self.generator = torch.Generator().manual_seed(task.seed)

    def act(self, observations, explore):
        noise = torch.randn(len(observations), device=self.device) if explore else 0
        return (observations @ self.state["weights"][0] + noise > 0).long()

    def update(self, batch):
        step = batch.observation.mean(0) * torch.rand(1, generator=self.generator).item()
        self.state["momentum"] = step + self.state.get("momentum", 0) / 2  # none before an update
        self.state["weights"][0] += self.state["momentum"] * torch.rand_like(step)

    def state_dict(self):
        return self.state | {"generator": self.generator.get_state()}

    def load_state_dict(self, state):
        self.generator.set_state(state.pop("generator"))
        self.state = state


class Dice:
    """A trainer whose returns are random numbers from its device."""

    def __init__(self, task):
        self.device = task.device

    def advance(self, steps):
        return torch.rand(2, device=self.device).tolist()

    def save(self, folder):
        (folder / "state").write_text("none")

    def load(self, folder):
        assert (folder / "state").exists()
