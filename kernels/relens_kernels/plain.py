"""Each operator as its textbook formula, in the inputs' precision and with no regard for memory.

The tests run these in float64 as the truth, and the benchmarks run them as the alternative.
"""

import math

import torch
from torch import Tensor

from relens_kernels.forms import EPSILON, LEAST_PROBABILITY, Normalize


def js_divergence(a: Tensor, b: Tensor, normalize: Normalize = "l1") -> Tensor:
    """Over the last axis. The others broadcast."""
    p, q = (_distribution(x, normalize) for x in (a, b))
    log_mixture = ((p + q) / 2).log2()
    return (p * (p.log2() - log_mixture) + q * (q.log2() - log_mixture)).sum(-1) / 2


def js_distance(a: Tensor, b: Tensor, normalize: Normalize = "l1") -> Tensor:
    return js_divergence(a, b, normalize).clamp(min=1e-16).sqrt()


def pairwise_js_distance(a: Tensor, b: Tensor, normalize: Normalize = "l1") -> Tensor:
    return js_distance(a[:, None], b[None], normalize)


def gaussian_moments(x: Tensor, weights: Tensor, gamma: float = 1.0, order: int = 4) -> Tensor:
    bell = (-gamma * x.square()).exp()
    mapped = torch.stack([math.sqrt((2 * gamma) ** n / math.factorial(n)) * x**n * bell for n in range(order + 1)])
    weighted = weights[:, None] * mapped
    return torch.stack([weighted.sum(1), (weighted * mapped).sum(1)])


def _distribution(x: Tensor, normalize: Normalize) -> Tensor:
    if normalize == "softmax":
        return x.softmax(-1).clamp(min=LEAST_PROBABILITY)
    mass = x.relu() + EPSILON
    return mass / mass.sum(-1, keepdim=True)
