"""All-pairs JS. `relens_kernels.pairwise_js` has the derivation."""

import math
from collections.abc import Iterator

import torch
from torch import Tensor

from relens_kernels.forms import BLOCK_ELEMENTS


def _tiles(p: Tensor, q: Tensor) -> Iterator[tuple[slice, slice]]:
    pairs = max(1, BLOCK_ELEMENTS // p.shape[1])
    down = min(len(p), max(math.isqrt(pairs), pairs // len(q)))
    across = pairs // down
    for row in range(0, len(p), down):
        for column in range(0, len(q), across):
            yield slice(row, row + down), slice(column, column + across)


def forward(p: Tensor, q: Tensor, result: Tensor) -> None:
    own_p, own_q = ((2 * x).log_().mul_(x) for x in (p, q))
    for rows, columns in _tiles(p, q):
        total = p[rows, None] + q[columns]
        terms = total.log().mul_(total).sub_(own_p[rows, None]).sub_(own_q[columns])
        result[rows, columns] = terms.sum(2)
    result.mul_(-0.5 / math.log(2)).clamp_(0, 1).sqrt_()


def backward(weights: Tensor, p: Tensor, q: Tensor, grad_p: Tensor, grad_q: Tensor) -> None:
    torch.mul((2 * p).log_(), weights.sum(1)[:, None], out=grad_p)
    torch.mul((2 * q).log_(), weights.sum(0)[:, None], out=grad_q)
    for rows, columns in _tiles(p, q):
        weighted = (p[rows, None] + q[columns]).log_().mul_(weights[rows, columns, None])
        grad_p[rows] -= weighted.sum(1)
        grad_q[columns] -= weighted.sum(0)
    grad_p.div_(math.log(2))
    grad_q.div_(math.log(2))
