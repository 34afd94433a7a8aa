"""Timing an operator's forward and backward pass, and checking it against its formula."""

import statistics
import time
from collections.abc import Callable, Sequence

import torch
from torch import Tensor

Operator = Callable[..., Tensor]


def inputs_for(shapes: Sequence[tuple[int, ...]], device: str, dtype: torch.dtype = torch.float32) -> list[Tensor]:
    """Signed matrices, and positive vectors of weights."""
    torch.manual_seed(0)
    made = [(torch.randn if len(shape) > 1 else torch.rand)(shape, device=device) for shape in shapes]
    return [tensor.to(dtype).requires_grad_() for tensor in made]


def both_passes(operator: Operator, inputs: Sequence[Tensor]) -> None:
    result = operator(*inputs)
    torch.autograd.grad(result, inputs, torch.ones_like(result), allow_unused=True)


def seconds(work: Callable[[], object], device: str, calls: int = 1, rounds: int = 5) -> float:
    """The median over `rounds` of the mean of `calls`, after a round to warm up."""
    times = []
    for _ in range(rounds + 1):
        started = time.perf_counter()
        for _ in range(calls):
            work()
        if device == "cuda":
            torch.cuda.synchronize()
        times.append((time.perf_counter() - started) / calls)
    return statistics.median(times[1:])


def worst_error(fused: Operator, formula: Operator, inputs: Sequence[Tensor]) -> float:
    """The largest error of the result or a gradient against float64, as a share of that tensor's largest value."""
    exact = [tensor.detach().double().requires_grad_() for tensor in inputs]
    ours, theirs = fused(*inputs), formula(*exact)
    upstream = torch.rand_like(ours) + 0.5
    ours_all = ours, *torch.autograd.grad(ours, inputs, upstream)
    theirs_all = theirs, *torch.autograd.grad(theirs, exact, upstream.double())
    errors = [(one - other).abs().max() / other.abs().max() for one, other in zip(ours_all, theirs_all, strict=True)]
    return torch.stack(errors).max().item()
