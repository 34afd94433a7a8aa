"""All-pairs JS. `relens_kernels.pairwise_js` has the derivation.

Both kernels are shaped like a matrix product: a tile of results stays in registers while the summed axis goes by one
entry at a time, as an outer sum of two vectors. The logarithm unit, not memory, is then the limit.
"""

import triton
import triton.language as tl
from torch import Tensor

from relens_kernels.triton.basics import launch, load_tile, log2

_LARGE_TILES = 512  # With fewer large tiles than this, small ones keep more of the chip busy.


@triton.jit
def pairwise_forward_kernel(
    p_transposed: tl.tensor,
    q_transposed: tl.tensor,
    result: tl.tensor,
    N: tl.tensor,
    M: tl.tensor,
    D: tl.tensor,
    SIDE: tl.constexpr,
    DEPTH: tl.constexpr,
) -> None:
    across = tl.cdiv(M, SIDE)
    rows = (tl.program_id(0) // across) * SIDE + tl.arange(0, SIDE)[None, :, None]
    columns = (tl.program_id(0) % across) * SIDE + tl.arange(0, SIDE)[None, None, :]
    total = tl.zeros((DEPTH, SIDE, SIDE), tl.float32)
    for start in range(0, D, DEPTH):
        depth = start + tl.arange(0, DEPTH)[:, None, None]
        # Padding of a half on both sides adds exactly nothing.
        p = load_tile(p_transposed, depth, rows, N, 1, (depth < D) & (rows < N), 0.5)
        q = load_tile(q_transposed, depth, columns, M, 1, (depth < D) & (columns < M), 0.5)
        both = p + q
        total += (p * log2(2 * p) + q * log2(2 * q)) - both * log2(both)
    value = tl.clamp(tl.sum(total, axis=0, keep_dims=True) * 0.5, 0.0, 1.0, propagate_nan=tl.PropagateNan.ALL)
    tl.store(result + rows.to(tl.int64) * M + columns, tl.sqrt(value), mask=(rows < N) & (columns < M))


@triton.jit
def pairwise_backward_kernel(
    weights_transposed: tl.tensor,
    p: tl.tensor,
    q: tl.tensor,
    grad_p: tl.tensor,
    N: tl.tensor,
    M: tl.tensor,
    D: tl.tensor,
    SIDE: tl.constexpr,
    DEPTH: tl.constexpr,
) -> None:
    across = tl.cdiv(D, SIDE)
    rows = (tl.program_id(0) // across) * SIDE + tl.arange(0, SIDE)[None, :, None]
    entries = (tl.program_id(0) % across) * SIDE + tl.arange(0, SIDE)[None, None, :]
    mask = (rows < N) & (entries < D)
    ours = load_tile(p, rows, entries, D, 1, mask, 0.5)
    own_log = log2(2 * ours)
    total = tl.zeros((DEPTH, SIDE, SIDE), tl.float32)
    for start in range(0, M, DEPTH):
        others = start + tl.arange(0, DEPTH)[:, None, None]
        theirs = load_tile(q, others, entries, D, 1, (others < M) & (entries < D), 0.5)
        weight = load_tile(weights_transposed, others, rows, N, 1, (others < M) & (rows < N), 0.0)
        total += weight * (own_log - log2(ours + theirs))
    tl.store(grad_p + rows.to(tl.int64) * D + entries, tl.sum(total, axis=0, keep_dims=True), mask=mask)


def _plan(rows: int, columns: int) -> tuple[tuple[int], dict[str, int]]:
    side, depth = (64, 1) if rows * columns >= _LARGE_TILES * 64 * 64 else (16, 16)
    return (triton.cdiv(rows, side) * triton.cdiv(columns, side),), {"SIDE": side, "DEPTH": depth, "num_warps": 8}


def forward(p: Tensor, q: Tensor, result: Tensor) -> None:
    grid, tile = _plan(len(p), len(q))
    launch(pairwise_forward_kernel, grid, p.T.contiguous(), q.T.contiguous(), result, *result.shape, p.shape[1], **tile)


def backward(weights: Tensor, p: Tensor, q: Tensor, grad_p: Tensor, grad_q: Tensor) -> None:
    for transposed, ours, theirs, grad in (weights.T.contiguous(), p, q, grad_p), (weights, q, p, grad_q):
        grid, tile = _plan(*ours.shape)
        sizes = len(ours), len(theirs), ours.shape[1]
        launch(pairwise_backward_kernel, grid, transposed, ours, theirs, grad, *sizes, **tile)
