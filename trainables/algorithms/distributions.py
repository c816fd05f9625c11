"""A stochastic policy's distributions. Actions are `[seed, batch, dimension]` floats.

Sampling takes noise that was drawn beforehand, so that it can be compiled.
"""

import math
from collections.abc import Sequence
from itertools import groupby

import torch
from torch import Tensor

HALF_LOG_TAU = 0.5 * math.log(2 * math.pi)
FORBIDDEN = -1e30  # a logit whose probability is 0. An infinite one would make the entropy NaN
MIN_VARIANCE = 1e-6  # of state-dependent noise, whose features may all be 0


class Categorical:
    """An independent choice for each of `sizes`. Its noise is Gumbel's, one for each logit."""

    def __init__(self, logits: Tensor, sizes: Sequence[int], mask: Tensor | None = None) -> None:
        if mask is not None:
            logits = torch.where(mask, logits, FORBIDDEN)
        self._groups = [(len(list(run)), size) for size, run in groupby(sizes)]
        self._log_ps = [_log_softmax(group) for group in self._grouped(logits)]

    def sample(self, noise: Tensor) -> Tensor:
        pairs = zip(self._log_ps, self._grouped(noise), strict=True)
        return torch.cat([(log_p + gumbel).argmax(2).float().mT for log_p, gumbel in pairs], -1)

    def log_prob(self, action: Tensor) -> Tensor:
        chosen = action.long().mT.unsqueeze(2).split_with_sizes([n for n, _ in self._groups], 1)
        pairs = zip(self._log_ps, chosen, strict=True)
        return _total([log_p.gather(2, index) for log_p, index in pairs])

    def entropy(self) -> Tensor:
        return -_total([log_p.exp() * log_p for log_p in self._log_ps])

    def _grouped(self, values: Tensor) -> list[Tensor]:
        """Runs of equal choices as `[seed, choice, option, batch]`.

        There are few options and many samples, so operations are faster along the batch.
        """
        widths = [count * size for count, size in self._groups]
        parts = values.mT.split_with_sizes(widths, 1) if len(widths) > 1 else [values.mT]
        return [p.unflatten(1, g).contiguous() for p, g in zip(parts, self._groups, strict=True)]


class Gaussian:
    """Independent in each dimension. Its noise is standard normal, one for each."""

    def __init__(self, mean: Tensor, log_std: Tensor) -> None:
        self._mean, self._log_std = mean, log_std

    def sample(self, noise: Tensor) -> Tensor:
        return torch.addcmul(self._mean, self._log_std.exp(), noise)

    def log_prob(self, action: Tensor) -> Tensor:
        deviations = (action - self._mean) * (-self._log_std).exp()
        return (-0.5 * deviations.square() - (self._log_std + HALF_LOG_TAU)).sum(-1)

    def entropy(self) -> Tensor:
        return (self._log_std + (HALF_LOG_TAU + 0.5)).sum(-1)


class StateDependent(Gaussian):
    """gSDE (Raffin et al. 2021): the noise is a random linear function of the policy's features.

    `log_std` and each sample's noise have an entry for each feature and dimension.
    """

    def __init__(self, mean: Tensor, log_std: Tensor, features: Tensor) -> None:
        self._features, self._stds = features.detach(), log_std.exp()
        variance = torch.bmm(self._features.square(), self._stds.square()) + MIN_VARIANCE
        super().__init__(mean, 0.5 * variance.log())

    def sample(self, noise: Tensor) -> Tensor:
        matrices = noise.unflatten(2, self._stds.shape[1:]) * self._stds.unsqueeze(1)
        return self._mean + torch.sum(self._features.unsqueeze(-1) * matrices, 2)


def _log_softmax(logits: Tensor) -> Tensor:
    shifted = logits - logits.detach().amax(2, keepdim=True)
    return shifted - shifted.exp().sum(2, keepdim=True).log()


def _total(groups: list[Tensor]) -> Tensor:
    first, *rest = (group.sum((1, 2)) for group in groups)
    return sum(rest, first)
