"""The Gaussian kernel's feature map and its weighted moments (DAB's Eq. 1 to 11).

exp(−γ(s − t)²) = Σₙ φₙ(s)·φₙ(t), where φₙ(x) = √((2γ)ⁿ/n!)·xⁿ·exp(−γx²). Each term follows from the one before:

    φₙ = φₙ₋₁·x·√(2γ/n)        φₙ' = √(2γn)·φₙ₋₁ − 2γx·φₙ

The map is cut off at `order`, so it fades for γx² beyond about order / 2. A loss should bound its inputs.
"""

from typing import Any

import torch
from torch import Tensor

from relens_kernels.forms import check_matrices, form

MAX_ORDER = 15


def gaussian_moments(x: Tensor, weights: Tensor, gamma: float = 1.0, order: int = 4) -> Tensor:
    """[N, D] and [N] to [2, order + 1, D]: the sums over rows of w·φₙ(x) and of w·φₙ(x)².

    They are sums, so that shards can be added before dividing by the total weight. N×D×order is never held.
    """
    check_matrices(x)
    if weights.shape != x.shape[:1] or weights.device != x.device:
        raise ValueError(f"expected one weight for each of {x.shape[0]} rows on {x.device}, got {tuple(weights.shape)}")
    if gamma <= 0 or not 0 <= order <= MAX_ORDER:
        raise ValueError(f"gamma must be positive and order from 0 to {MAX_ORDER}, not {gamma} and {order}")
    return moments_forward(x, weights.float(), gamma, order)


def moment_discrepancy(a_moments: Tensor, b_moments: Tensor) -> Tensor:
    """Eq. 11: the norm of the difference in mean, plus the norm of the difference in variance.

    Each input is `gaussian_moments` divided by its total weight.
    """
    (a_mean, a_square), (b_mean, b_square) = a_moments, b_moments
    variances = (a_square - a_mean.square()) - (b_square - b_mean.square())
    return torch.linalg.vector_norm(a_mean - b_mean) + torch.linalg.vector_norm(variances)


@torch.library.custom_op("relens::gaussian_moments", mutates_args=())
def moments_forward(x: Tensor, weights: Tensor, gamma: float, order: int) -> Tensor:
    moments = _forward_output(x, weights, gamma, order)
    if not len(x):
        return moments.zero_()
    form("gaussian", x).forward(x, weights.contiguous(), moments, gamma, order)
    return moments


@torch.library.custom_op("relens::gaussian_moments_backward", mutates_args=())
def moments_backward(upstream: Tensor, x: Tensor, weights: Tensor, gamma: float, order: int) -> tuple[Tensor, Tensor]:
    grad_x, grad_weights = _backward_outputs(upstream, x, weights, gamma, order)
    if len(x):
        form("gaussian", x).backward(upstream.contiguous(), x, weights.contiguous(), grad_x, grad_weights, gamma, order)
    return grad_x, grad_weights


def _forward_output(x: Tensor, weights: Tensor, gamma: float, order: int) -> Tensor:
    return weights.new_empty((2, order + 1, x.shape[1]))


def _backward_outputs(upstream: Tensor, x: Tensor, weights: Tensor, gamma: float, order: int) -> tuple[Tensor, Tensor]:
    return x.new_empty(x.shape), weights.new_empty(weights.shape)


def _save(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
    ctx.save_for_backward(*inputs[:2])
    ctx.options = inputs[2:]


def _differentiate(ctx: Any, upstream: Tensor) -> tuple[Tensor | None, ...]:
    return *moments_backward(upstream, *ctx.saved_tensors, *ctx.options), None, None


moments_forward.register_fake(_forward_output)
moments_backward.register_fake(_backward_outputs)
moments_forward.register_autograd(_differentiate, setup_context=_save)
