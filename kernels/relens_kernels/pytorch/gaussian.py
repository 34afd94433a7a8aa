"""The Gaussian feature map's moments. `relens_kernels.gaussian` has the derivation."""

import math
from collections.abc import Iterator

import torch
from torch import Tensor

from relens_kernels.forms import pieces


def _terms(x: Tensor, gamma: float, order: int) -> Iterator[Tensor]:
    term = x.square().mul_(-gamma).exp_()
    yield term
    for power in range(1, order + 1):
        term = (term * x).mul_(math.sqrt(2 * gamma / power))
        yield term


def forward(x: Tensor, weights: Tensor, moments: Tensor, gamma: float, order: int) -> None:
    moments.zero_()
    for rows in pieces(*x.shape):
        for power, term in enumerate(_terms(x[rows].float(), gamma, order)):
            moments[0, power].addmv_(term.T, weights[rows])
            moments[1, power].addmv_(term.square().T, weights[rows])


def backward(
    upstream: Tensor, x: Tensor, weights: Tensor, grad_x: Tensor, grad_weights: Tensor, gamma: float, order: int
) -> None:
    for rows in pieces(*x.shape):
        values = x[rows].float()
        rising, falling, value = (torch.zeros_like(values) for _ in range(3))
        previous = None
        for power, term in enumerate(_terms(values, gamma, order)):
            factor = torch.addcmul(upstream[0, power], upstream[1, power], term)
            value.addcmul_(factor, term)
            factor.addcmul_(upstream[1, power], term)  # Now the gradient with respect to this term.
            falling.addcmul_(factor, term)
            if previous is not None:
                rising.addcmul_(factor, previous, value=math.sqrt(2 * gamma * power))
            previous = term
        grad_x[rows] = rising.addcmul_(falling, values, value=-2 * gamma).mul_(weights[rows, None])
        grad_weights[rows] = value.sum(1)
