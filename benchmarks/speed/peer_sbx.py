"""SBX: the loop of Stable-Baselines3 around updates compiled by JAX.

Its DQN clips no gradients, and its TD3 moves the targets at every update. Neither can be changed.
"""

from typing import Any

import jax
import sbx

from benchmarks.speed.cases import Case
from benchmarks.speed.peer_sb3 import StableBaselines


class Sbx(StableBaselines):
    library = sbx
    activations = {"relu": jax.nn.relu, "tanh": jax.nn.tanh}

    def __init__(self, case: Case, device: str) -> None:
        self._compiling: list[tuple[float, float]] = []
        jax.monitoring.register_event_time_span_listener(self._note)
        super().__init__(case, device)

    def policy_options(self, case: Case) -> dict[str, Any]:
        # Its DQN reads only the first width, and would build two layers of it in silence.
        if case.algorithm == "dqn" and (case.atari or case.net_arch != case.net_arch[:1] * 2):
            raise ValueError(f"SBX's DQN is run with two equal layers only, not {case.net_arch}")
        return super().policy_options(case)

    def finish(self) -> None:
        policy = self.model.policy
        jax.block_until_ready([policy.qf_state, getattr(policy, "actor_state", None)])

    def compile_seconds(self) -> float:
        """Tracing, lowering and compiling. Spans nest, so their union is what counts."""
        total = counted_until = 0.0
        for start, end in sorted(self._compiling):
            total += max(0.0, end - max(start, counted_until))
            counted_until = max(counted_until, end)
        return total

    def _note(self, event: str, start: float, end: float, **_: object) -> None:
        if event.startswith("/jax/core/compile/"):
            self._compiling.append((start, end))
