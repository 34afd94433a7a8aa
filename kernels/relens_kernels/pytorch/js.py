"""Row-wise JS. `relens_kernels.js` has the derivation."""

import torch
from torch import Tensor

from relens_kernels.forms import EPSILON, LEAST_DISTANCE, LEAST_PROBABILITY, pieces


def _mass(x: Tensor, shift: Tensor, softmax: bool) -> Tensor:
    return (x.float() - shift[:, None]).exp_() if softmax else x.float().relu().add_(EPSILON)


def _log_ratios(p: Tensor, q: Tensor) -> tuple[Tensor, Tensor]:
    mixture = (p.clamp_(min=LEAST_PROBABILITY) + q.clamp_(min=LEAST_PROBABILITY)).mul_(0.5)
    return (p / mixture).log2_(), (q / mixture).log2_()


def forward(a: Tensor, b: Tensor, result: Tensor, saved: Tensor, softmax: bool, root: bool) -> None:
    for rows in pieces(*a.shape):
        distributions = []
        for side, x in enumerate((a[rows], b[rows])):
            shift, scale, _ = saved[rows, side].unbind(1)
            shift[:] = x.amax(1) if softmax else 0
            mass = _mass(x, shift, softmax)
            scale[:] = 1 / mass.sum(1)
            distributions.append(mass.mul_(scale[:, None]))
        for side, (p, ratio) in enumerate(zip(distributions, _log_ratios(*distributions), strict=True)):
            saved[rows, side, 2] = ratio.mul_(p).sum(1)
    torch.mean(saved[..., 2], dim=1, out=result).clamp_(0, 1)
    if root:
        result.sqrt_()


def backward(
    upstream: Tensor,
    a: Tensor,
    b: Tensor,
    result: Tensor,
    saved: Tensor,
    grad_a: Tensor,
    grad_b: Tensor,
    softmax: bool,
    root: bool,
) -> None:
    slope = upstream / (4 * result.clamp(min=LEAST_DISTANCE)) if root else upstream / 2
    for rows in pieces(*a.shape):
        shift, scale, divergence = saved[rows].permute(2, 1, 0)
        inputs = a[rows], b[rows]
        distributions = [_mass(x, shift[side], softmax).mul_(scale[side, :, None]) for side, x in enumerate(inputs)]
        for side, (ratio, grad) in enumerate(zip(_log_ratios(*distributions), (grad_a, grad_b), strict=True)):
            through = distributions[side] if softmax else (inputs[side] > 0) * scale[side, :, None]
            grad[rows] = ratio.sub_(divergence[side, :, None]).mul_(through).mul_(slope[rows, None])
