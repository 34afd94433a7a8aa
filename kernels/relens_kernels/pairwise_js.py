"""The Jensen-Shannon distance between every row of one matrix and every row of another.

With s = p + q, 2·JS = Σ p·log₂2p + q·log₂2q − s·log₂s. Only the last term needs a logarithm for each pair. The three
are combined entry by entry, before the sum, so that close rows do not lose their difference to rounding.

∂JS/∂p = (log₂2p − log₂s) / 2, and q's is the same with the roles exchanged.
"""

from typing import Any

import torch
from torch import Tensor

from relens_kernels.forms import LEAST_DISTANCE, Normalize, check_matrices, form, probabilities


def pairwise_js_distance(a: Tensor, b: Tensor, normalize: Normalize = "l1") -> Tensor:
    """[N, D] and [M, D] to [N, M], without holding N×M×D. Rows are normalised as in `js_divergence`."""
    check_matrices(a, b, normalize=normalize)
    return pairwise_forward(probabilities(a, normalize == "softmax"), probabilities(b, normalize == "softmax"))


@torch.library.custom_op("relens::pairwise_js", mutates_args=())
def pairwise_forward(p: Tensor, q: Tensor) -> Tensor:
    """Takes rows that are already positive fp32 distributions."""
    result = _forward_output(p, q)
    if result.numel():
        form("pairwise_js", p).forward(p.contiguous(), q.contiguous(), result)
    return result


@torch.library.custom_op("relens::pairwise_js_backward", mutates_args=())
def pairwise_backward(upstream: Tensor, p: Tensor, q: Tensor, result: Tensor) -> tuple[Tensor, Tensor]:
    grad_p, grad_q = _backward_outputs(upstream, p, q, result)
    if not result.numel():
        return grad_p.zero_(), grad_q.zero_()
    weights = (upstream / (4 * result.clamp(min=LEAST_DISTANCE))).contiguous()
    form("pairwise_js", p).backward(weights, p.contiguous(), q.contiguous(), grad_p, grad_q)
    return grad_p, grad_q


def _forward_output(p: Tensor, q: Tensor) -> Tensor:
    return p.new_empty((p.shape[0], q.shape[0]))


def _backward_outputs(upstream: Tensor, p: Tensor, q: Tensor, result: Tensor) -> tuple[Tensor, Tensor]:
    return p.new_empty(p.shape), q.new_empty(q.shape)


def _save(ctx: Any, inputs: tuple[Tensor, Tensor], output: Tensor) -> None:
    ctx.save_for_backward(*inputs, output)


def _differentiate(ctx: Any, upstream: Tensor) -> tuple[Tensor, Tensor]:
    return pairwise_backward(upstream, *ctx.saved_tensors)


pairwise_forward.register_fake(_forward_output)
pairwise_backward.register_fake(_backward_outputs)
pairwise_forward.register_autograd(_differentiate, setup_context=_save)
