"""The Jensen-Shannon divergence between matching rows.

With m = (p + q) / 2, JS = (KL(p‖m) + KL(q‖m)) / 2 in bits, and ∂JS/∂p = log₂(p/m) / 2. Either normalisation then
subtracts that slope's mean under p, which is KL(p‖m) / 2. The forward pass saves it, with each row's shift and
scale, so that the backward pass needs no reduction.
"""

from typing import Any

import torch
from torch import Tensor

from relens_kernels.forms import Normalize, check_matrices, form


def js_divergence(a: Tensor, b: Tensor, normalize: Normalize = "l1") -> Tensor:
    """[N, D] and [N, D] to [N], from 0 to 1.

    "l1" reads a row as (relu(x) + ε) / Σ. Use "softmax" for signed inputs.
    """
    return _checked(a, b, normalize, root=False)


def js_distance(a: Tensor, b: Tensor, normalize: Normalize = "l1") -> Tensor:
    """The square root of `js_divergence`, with a finite gradient at zero."""
    return _checked(a, b, normalize, root=True)


def _checked(a: Tensor, b: Tensor, normalize: Normalize, root: bool) -> Tensor:
    check_matrices(a, b, normalize=normalize)
    if a.shape[0] != b.shape[0]:
        raise ValueError(f"the inputs have {a.shape[0]} and {b.shape[0]} rows")
    return js_forward(a, b, normalize == "softmax", root)[0]


@torch.library.custom_op("relens::js", mutates_args=())
def js_forward(a: Tensor, b: Tensor, softmax: bool, root: bool) -> tuple[Tensor, Tensor]:
    """The result [N], and [N, 2, 3]: each input's shift, scale and KL to the mixture."""
    result, saved = _forward_outputs(a, b, softmax, root)
    if len(a):
        form("js", a).forward(a, b, result, saved, softmax, root)
    return result, saved


@torch.library.custom_op("relens::js_backward", mutates_args=())
def js_backward(
    upstream: Tensor, a: Tensor, b: Tensor, result: Tensor, saved: Tensor, softmax: bool, root: bool
) -> tuple[Tensor, Tensor]:
    grad_a, grad_b = _backward_outputs(upstream, a, b)
    if len(a):
        form("js", a).backward(upstream, a, b, result, saved, grad_a, grad_b, softmax, root)
    return grad_a, grad_b


def _forward_outputs(a: Tensor, b: Tensor, softmax: bool, root: bool) -> tuple[Tensor, Tensor]:
    return a.new_empty(a.shape[0], dtype=torch.float32), a.new_empty((a.shape[0], 2, 3), dtype=torch.float32)


def _backward_outputs(upstream: Tensor, a: Tensor, b: Tensor, *rest: Any) -> tuple[Tensor, Tensor]:
    return a.new_empty(a.shape), b.new_empty(b.shape)


def _save(ctx: Any, inputs: tuple[Any, ...], output: tuple[Tensor, Tensor]) -> None:
    ctx.save_for_backward(*inputs[:2], *output)
    ctx.mark_non_differentiable(output[1])
    ctx.options = inputs[2:]


def _differentiate(ctx: Any, upstream: Tensor, _: Tensor) -> tuple[Tensor | None, ...]:
    return *js_backward(upstream, *ctx.saved_tensors, *ctx.options), None, None


js_forward.register_fake(_forward_outputs)
js_backward.register_fake(_backward_outputs)
js_forward.register_autograd(_differentiate, setup_context=_save)
