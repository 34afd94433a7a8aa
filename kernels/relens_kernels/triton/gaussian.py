"""The Gaussian feature map's moments. `relens_kernels.gaussian` has the derivation.

The kernels work in u = √(2γ)·x, where φ₀ = exp(−u²/2), φₙ = φₙ₋₁·u/√n and dφₙ/du = √n·φₙ₋₁ − u·φₙ.
"""

import math

import torch
import triton
import triton.language as tl
from torch import Tensor

from relens_kernels.triton.basics import REGISTERS, launch, load_tile

_PROGRAMS = 2048  # The forward pass splits the rows until it has about this many.


@triton.jit
def moments_forward_kernel(
    x: tl.tensor,
    weights: tl.tensor,
    partial: tl.tensor,
    N: tl.tensor,
    D: tl.tensor,
    x_row: tl.tensor,
    x_column: tl.tensor,
    scale: tl.tensor,
    TERMS: tl.constexpr,
    ROWS: tl.constexpr,
    WIDTH: tl.constexpr,
) -> None:
    columns = tl.program_id(0) * WIDTH + tl.arange(0, WIDTH)[None, :]
    # A tile of running sums for each moment, so that threads exchange nothing until the end.
    sums = (tl.zeros((ROWS, WIDTH), tl.float32),) * (2 * TERMS)
    for start in range(tl.program_id(1) * ROWS, N, tl.num_programs(1) * ROWS):
        rows = start + tl.arange(0, ROWS)[:, None]
        u = load_tile(x, rows, columns, x_row, x_column, (rows < N) & (columns < D), 0.0) * scale
        weight = tl.load(weights + rows, rows < N, 0.0)
        term = tl.exp(-0.5 * u * u)
        firsts, seconds = (), ()
        for power in tl.static_range(TERMS):
            if power > 0:
                term *= u * power**-0.5
            weighted = weight * term
            firsts += (sums[power] + weighted,)  # type: ignore[assignment]
            seconds += (sums[TERMS + power] + weighted * term,)  # type: ignore[assignment]
        sums = firsts + seconds
    for moment in tl.static_range(2 * TERMS):
        place = partial + (tl.program_id(1).to(tl.int64) * 2 * TERMS + moment) * D + columns
        tl.store(place, tl.sum(sums[moment], axis=0, keep_dims=True), mask=columns < D)


@triton.jit
def moments_backward_kernel(
    upstream: tl.tensor,
    x: tl.tensor,
    weights: tl.tensor,
    grad_x: tl.tensor,
    grad_weights: tl.tensor,
    N: tl.tensor,
    D: tl.tensor,
    x_row: tl.tensor,
    x_column: tl.tensor,
    scale: tl.tensor,
    TERMS: tl.constexpr,
    ROWS: tl.constexpr,
    WIDTH: tl.constexpr,
) -> None:
    rows = tl.program_id(0).to(tl.int64) * ROWS + tl.arange(0, ROWS)[:, None]
    weight = tl.load(weights + rows, rows < N, 0.0) * scale
    value = tl.zeros((ROWS, WIDTH), tl.float32)
    for start in range(0, D, WIDTH):
        columns = start + tl.arange(0, WIDTH)[None, :]
        mask = (rows < N) & (columns < D)
        u = load_tile(x, rows, columns, x_row, x_column, mask, 0.0) * scale
        term = tl.exp(-0.5 * u * u)
        previous = tl.zeros((ROWS, WIDTH), tl.float32)
        slope = tl.zeros((ROWS, WIDTH), tl.float32)
        for power in tl.static_range(TERMS):
            if power > 0:
                previous = term
                term *= u * power**-0.5
            first = tl.load(upstream + power * D + columns, columns < D, 0.0)
            second = tl.load(upstream + (TERMS + power) * D + columns, columns < D, 0.0)
            factor = first + second * term
            value += factor * term
            slope += (factor + second * term) * (previous * power**0.5 - u * term)
        tl.store(grad_x + rows * D + columns, slope * weight, mask=mask)
    tl.store(grad_weights + rows, tl.sum(value, axis=1, keep_dims=True), mask=rows < N)


def _tile(columns: int, order: int) -> dict[str, int]:
    width = 32 if columns <= 32 else 128
    elements = 1024 if order < 6 else 512  # Each term takes registers for each of a thread's elements.
    return {"TERMS": order + 1, "ROWS": elements // width, "WIDTH": width, "num_warps": 8}


def forward(x: Tensor, weights: Tensor, moments: Tensor, gamma: float, order: int) -> None:
    tile = _tile(x.shape[1], order)
    across = triton.cdiv(x.shape[1], tile["WIDTH"])
    splits = max(1, min(_PROGRAMS // across, len(x) // (16 * tile["ROWS"])))
    partial = moments.new_empty((splits, *moments.shape))
    arguments = x, weights, partial, *x.shape, *x.stride(), math.sqrt(2 * gamma)
    launch(moments_forward_kernel, (across, splits), *arguments, maxnreg=REGISTERS, **tile)
    torch.sum(partial, dim=0, out=moments)


def backward(
    upstream: Tensor, x: Tensor, weights: Tensor, grad_x: Tensor, grad_weights: Tensor, gamma: float, order: int
) -> None:
    tile = _tile(x.shape[1], order)
    arguments = upstream, x, weights, grad_x, grad_weights, *x.shape, *x.stride(), math.sqrt(2 * gamma)
    launch(moments_backward_kernel, (triton.cdiv(len(x), tile["ROWS"]),), *arguments, **tile)
