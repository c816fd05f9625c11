"""The floating-point operations in the matrix products that one update cannot do without."""

from itertools import pairwise

from benchmarks.speed.cases import CRITICS, POLICY_DELAY, Case

Layers = list[int]
"""The multiply-adds of each layer's forward pass, for one sample."""


def update_flops(case: Case, observation_shape: tuple[int, ...], actions: int) -> float:
    """For one seed. TD3's delayed actor step is spread over the updates."""
    if case.algorithm == "dqn":
        q = _q_network(case, observation_shape, actions)
        return 2 * case.batch_size * (sum(q) + _trained(q))

    (inputs,) = observation_shape
    if case.algorithm == "ppo":
        networks = (_dense(inputs, *case.net_arch, outputs) for outputs in (actions, 1))
        return 2 * case.batch_size * sum(map(_trained, networks))
    actor = _dense(inputs, *case.net_arch, actions * (2 if case.algorithm == "sac" else 1))
    critic = _dense(inputs + actions, *case.net_arch, 1)
    critic_step = sum(actor) + CRITICS * (sum(critic) + _trained(critic))
    # The actor needs no gradient of a critic's weights, and of its inputs only the action's.
    through_critic = sum(critic) + sum(critic[1:]) + critic[0] // (inputs + actions) * actions
    if case.algorithm == "sac":
        return 2 * case.batch_size * (critic_step + _trained(actor) + CRITICS * through_critic)
    return 2 * case.batch_size * (critic_step + (_trained(actor) + through_critic) / POLICY_DELAY)


def _trained(layers: Layers) -> int:
    """Forward, the weights' gradients, and the inputs' gradients of all layers but the first."""
    return 2 * sum(layers) + sum(layers[1:])


def _dense(*widths: int) -> Layers:
    return [inputs * outputs for inputs, outputs in pairwise(widths)]


def _q_network(case: Case, observation_shape: tuple[int, ...], actions: int) -> Layers:
    if not case.atari:
        return _dense(*observation_shape, *case.net_arch, actions)
    channels, height, width = observation_shape
    layers = []
    for filters, kernel, stride in case.cnn["conv_layers"]:
        height, width = ((size - kernel) // stride + 1 for size in (height, width))
        layers.append(height * width * filters * channels * kernel**2)
        channels = filters
    return layers + _dense(
        channels * height * width, case.cnn["features_dim"], *case.net_arch, actions
    )
