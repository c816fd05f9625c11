"""Adam over flat `[seed, size]` weights, in place and with no read of a tensor's value."""

import torch
from torch import Tensor

State = dict[str, Tensor]
BETA1, BETA2 = 0.9, 0.999


def trained(name: str, weights: Tensor) -> State:
    """The entries of a learner's state for weights that Adam trains."""
    return {
        name: weights,
        f"{name}.mean": torch.zeros_like(weights),
        f"{name}.square": torch.zeros_like(weights),
        # 1 - beta ** t, kept as running values: a compiled `pow` would be paid for each weight.
        f"{name}.mean_bias": torch.zeros(()),
        f"{name}.square_bias": torch.zeros(()),
    }


def tracked(weights: Tensor) -> Tensor:
    """`weights` as something to differentiate by."""
    return weights.detach().requires_grad_()


def descend(state: State, name: str, loss: Tensor, weights: Tensor) -> None:
    """One step down `loss`, which has an entry for each seed, from `tracked(state[name])`."""
    (gradient,) = torch.autograd.grad(loss.sum(), weights)
    # Scalars come first, both corrections folded into two, so that the rest is one chain of
    # elementwise steps, which compiles to one pass over the weights.
    mean_bias = state[f"{name}.mean_bias"].mul_(BETA1).add_(1 - BETA1)
    root = state[f"{name}.square_bias"].mul_(BETA2).add_(1 - BETA2).sqrt()
    eps, rate = state["adam_eps"] * root, state["learning_rate"] * root / mean_bias
    if "max_grad_norm" in state:
        norm = torch.linalg.vector_norm(gradient, dim=1, keepdim=True)
        gradient = gradient * (state["max_grad_norm"] / (norm + 1e-6)).clamp(max=1.0)
    mean = state[f"{name}.mean"].lerp_(gradient, 1 - BETA1)
    square = state[f"{name}.square"].mul_(BETA2).addcmul_(gradient, gradient, value=1 - BETA2)
    state[name].addcmul_(mean / square.sqrt().add_(eps), rate, value=-1)
