"""A policy and a state value in one row of weights, so that one clipped gradient trains both."""

from collections.abc import Sequence
from dataclasses import replace

from torch import Tensor

from trainables.common.data import Spaces
from trainables.networks.architecture import Architecture, BoundLayers
from trainables.networks.bodies.base import Body
from trainables.networks.config import NetworkParams
from trainables.networks.layers import Layer
from trainables.networks.network import BoundNetwork, build_encoder, build_head, factory_for
from trainables.networks.parameters import Parameter, constant

POLICY_GAIN = 0.01  # the untrained policy is then nearly the same in every state


class LogStd(Layer):
    """Holds a Gaussian policy's log deviations, which are learned but depend on no input."""

    def __init__(self, shape: tuple[int, int], initial: float) -> None:
        self.parameters = (Parameter(shape, constant(initial)),)


class PolicyValue(Architecture):
    def __init__(
        self,
        spaces: Spaces,
        params: NetworkParams,
        body: Body,
        hidden: tuple[Sequence[int], Sequence[int]],
        *,
        shared_encoder: bool,
        log_std_init: float,
        std_per_feature: bool,
    ) -> None:
        """`hidden` has the policy's widths, and then the value's."""
        factory, actions = factory_for(params, body), spaces.n_actions
        # Stable-Baselines3's CNN ends in a ReLU, whatever the hidden layers use.
        encoder, width = build_encoder(spaces, params, replace(factory, activation="relu"))
        (pi, self.features), (vf, vf_width) = (
            body.build(width, body.widths(widths), factory) for widths in hidden
        )
        log_std = LogStd((self.features if std_per_feature else 1, actions), log_std_init)
        parts = {
            "encoder": encoder,
            "policy": pi,
            "policy head": [build_head(params, factory, self.features, actions, POLICY_GAIN)],
            "value encoder": [] if shared_encoder else encoder,
            "value": vf,
            "value head": [build_head(params, factory, vf_width, 1, gain=1.0)],
        }
        super().__init__(parts | {"log_std": [] if spaces.discrete else [log_std]})

    def bind(self, weights: Tensor) -> "BoundPolicyValue":
        return BoundPolicyValue(self.views(weights))


class BoundPolicyValue:
    def __init__(self, parts: dict[str, BoundLayers]) -> None:
        self._encoder = BoundNetwork(parts["encoder"], [])
        self._policy = BoundNetwork([], parts["policy"])
        self._head = BoundNetwork([], parts["policy head"])
        self._value = BoundNetwork(parts["value encoder"], parts["value"] + parts["value head"])
        self._shares_encoder = not parts["value encoder"]
        self.log_std = next((own[0] for _, own in parts["log_std"]), None)

    def __call__(self, inputs: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The policy's outputs, the features that they are linear in, and the state's value."""
        encoded = self._encoder(inputs)
        features = self._policy(encoded)
        value = self._value(encoded if self._shares_encoder else inputs)
        return self._head(features), features, value.squeeze(-1)

    def policy(self, inputs: Tensor) -> Tensor:
        return self._head(self._policy(self._encoder(inputs)))
