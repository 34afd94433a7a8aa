"""Row-wise JS. `relens_kernels.js` has the derivation."""

import triton
import triton.language as tl
from torch import Tensor

from relens_kernels.triton.basics import EPSILON, LEAST_DISTANCE, LEAST_PROBABILITY, REGISTERS, launch, load_tile, log2

_LOWEST = tl.constexpr(-3.0e38)  # Stands in for −∞, which would make ∞ − ∞ of a row that is masked out.
_TILE = 2048
_WIDTHS = (32, 128, 512, 1024, 2048, 4096)


@triton.jit
def _mass(x: tl.tensor, shift: tl.tensor, mask: tl.tensor, SOFTMAX: tl.constexpr) -> tl.tensor:
    if SOFTMAX:
        return tl.where(mask, tl.exp(x - shift), 0.0)
    else:
        return tl.where(mask, tl.where(x < 0, 0.0, x) + EPSILON, 0.0)


@triton.jit
def _extend(x: tl.tensor, shift: tl.tensor, total: tl.tensor, mask: tl.tensor, SOFTMAX: tl.constexpr) -> tl.tuple:
    """Add a tile to its rows' running maximum and total mass."""
    if SOFTMAX:
        highest = tl.maximum(shift, tl.max(x, axis=1, keep_dims=True))
        total *= tl.exp(shift - highest)
        shift = highest
    return shift, total + tl.sum(_mass(x, shift, mask, SOFTMAX), axis=1, keep_dims=True)


@triton.jit
def _log_ratios(p: tl.tensor, q: tl.tensor) -> tl.tuple:
    p, q = tl.maximum(p, LEAST_PROBABILITY), tl.maximum(q, LEAST_PROBABILITY)
    inverse = 2.0 / (p + q)
    return tl.where(p == q, 0.0, log2(p * inverse)), tl.where(p == q, 0.0, log2(q * inverse))


@triton.jit
def _divergences(p: tl.tensor, q: tl.tensor) -> tl.tuple:
    ratio_p, ratio_q = _log_ratios(p, q)
    return tl.sum(p * ratio_p, axis=1, keep_dims=True), tl.sum(q * ratio_q, axis=1, keep_dims=True)


@triton.jit
def js_forward_kernel(
    a: tl.tensor,
    b: tl.tensor,
    result: tl.tensor,
    saved: tl.tensor,
    N: tl.tensor,
    D: tl.tensor,
    a_row: tl.tensor,
    a_column: tl.tensor,
    b_row: tl.tensor,
    b_column: tl.tensor,
    SOFTMAX: tl.constexpr,
    ROOT: tl.constexpr,
    WHOLE: tl.constexpr,
    ROWS: tl.constexpr,
    WIDTH: tl.constexpr,
) -> None:
    rows = tl.program_id(0).to(tl.int64) * ROWS + tl.arange(0, ROWS)[:, None]
    columns = tl.arange(0, WIDTH)[None, :]
    zeros = tl.zeros((ROWS, 1), tl.float32)
    a_shift = zeros + (_LOWEST if SOFTMAX else 0.0)
    b_shift, a_total, b_total = a_shift, zeros, zeros

    mask = (rows < N) & (columns < D)
    x = load_tile(a, rows, columns, a_row, a_column, mask, _LOWEST)
    y = load_tile(b, rows, columns, b_row, b_column, mask, _LOWEST)
    a_shift, a_total = _extend(x, a_shift, a_total, mask, SOFTMAX)
    b_shift, b_total = _extend(y, b_shift, b_total, mask, SOFTMAX)
    if not WHOLE:
        for start in range(WIDTH, D, WIDTH):
            mask = (rows < N) & (start + columns < D)
            x = load_tile(a, rows, start + columns, a_row, a_column, mask, _LOWEST)
            y = load_tile(b, rows, start + columns, b_row, b_column, mask, _LOWEST)
            a_shift, a_total = _extend(x, a_shift, a_total, mask, SOFTMAX)
            b_shift, b_total = _extend(y, b_shift, b_total, mask, SOFTMAX)
    a_scale, b_scale = 1.0 / tl.where(rows < N, a_total, 1.0), 1.0 / tl.where(rows < N, b_total, 1.0)

    # The last tile is still in registers. The others are read again, newest first, while the cache may have them.
    a_kl, b_kl = _divergences(_mass(x, a_shift, mask, SOFTMAX) * a_scale, _mass(y, b_shift, mask, SOFTMAX) * b_scale)
    if not WHOLE:
        tiles = tl.cdiv(D, WIDTH)
        for back in range(2, tiles + 1):
            earlier = (tiles - back) * WIDTH + columns
            mask = (rows < N) & (earlier < D)
            x = load_tile(a, rows, earlier, a_row, a_column, mask, _LOWEST)
            y = load_tile(b, rows, earlier, b_row, b_column, mask, _LOWEST)
            p, q = _mass(x, a_shift, mask, SOFTMAX) * a_scale, _mass(y, b_shift, mask, SOFTMAX) * b_scale
            a_part, b_part = _divergences(p, q)
            a_kl += a_part
            b_kl += b_part

    value = tl.clamp((a_kl + b_kl) * 0.5, 0.0, 1.0, propagate_nan=tl.PropagateNan.ALL)
    tl.store(result + rows, tl.sqrt(value) if ROOT else value, mask=rows < N)
    tl.store(saved + rows * 6, a_shift, mask=rows < N)
    tl.store(saved + rows * 6 + 1, a_scale, mask=rows < N)
    tl.store(saved + rows * 6 + 2, a_kl, mask=rows < N)
    tl.store(saved + rows * 6 + 3, b_shift, mask=rows < N)
    tl.store(saved + rows * 6 + 4, b_scale, mask=rows < N)
    tl.store(saved + rows * 6 + 5, b_kl, mask=rows < N)


@triton.jit
def _saved(place: tl.tensor, mask: tl.tensor) -> tl.tuple:
    return tl.load(place, mask, 0.0), tl.load(place + 1, mask, 0.0), tl.load(place + 2, mask, 0.0)


@triton.jit
def js_backward_kernel(
    upstream: tl.tensor,
    a: tl.tensor,
    b: tl.tensor,
    result: tl.tensor,
    saved: tl.tensor,
    grad_a: tl.tensor,
    grad_b: tl.tensor,
    N: tl.tensor,
    D: tl.tensor,
    upstream_row: tl.tensor,
    a_row: tl.tensor,
    a_column: tl.tensor,
    b_row: tl.tensor,
    b_column: tl.tensor,
    SOFTMAX: tl.constexpr,
    ROOT: tl.constexpr,
    ROWS: tl.constexpr,
    WIDTH: tl.constexpr,
) -> None:
    tiles = tl.cdiv(D, WIDTH)
    rows = (tl.program_id(0) // tiles).to(tl.int64) * ROWS + tl.arange(0, ROWS)[:, None]
    columns = (tl.program_id(0) % tiles) * WIDTH + tl.arange(0, WIDTH)[None, :]
    mask = (rows < N) & (columns < D)
    x = load_tile(a, rows, columns, a_row, a_column, mask, _LOWEST)
    y = load_tile(b, rows, columns, b_row, b_column, mask, _LOWEST)
    a_shift, a_scale, a_kl = _saved(saved + rows * 6, rows < N)
    b_shift, b_scale, b_kl = _saved(saved + rows * 6 + 3, rows < N)
    slope = tl.load(upstream + rows * upstream_row, rows < N, 0.0) * 0.5
    if ROOT:
        slope *= 0.5 / tl.maximum(tl.load(result + rows, rows < N, 1.0), LEAST_DISTANCE)

    p, q = _mass(x, a_shift, mask, SOFTMAX) * a_scale, _mass(y, b_shift, mask, SOFTMAX) * b_scale
    ratio_p, ratio_q = _log_ratios(p, q)
    if not SOFTMAX:
        p, q = tl.where(x > 0, a_scale, 0.0), tl.where(y > 0, b_scale, 0.0)
    tl.store(grad_a + rows * D + columns, (ratio_p - a_kl) * p * slope, mask=mask)
    tl.store(grad_b + rows * D + columns, (ratio_q - b_kl) * q * slope, mask=mask)


def _tile(columns: int, widest: int) -> dict[str, int]:
    width = next(width for width in _WIDTHS if width >= min(columns, widest))
    return {"ROWS": max(1, _TILE // width), "WIDTH": width, "num_warps": 8}


def forward(a: Tensor, b: Tensor, result: Tensor, saved: Tensor, softmax: bool, root: bool) -> None:
    count, columns = a.shape
    tile = _tile(columns, _WIDTHS[-1] if columns <= _WIDTHS[-1] else _TILE)
    arguments = a, b, result, saved, count, columns, *a.stride(), *b.stride()
    grid = (triton.cdiv(count, tile["ROWS"]),)
    whole = columns <= tile["WIDTH"]
    launch(js_forward_kernel, grid, *arguments, SOFTMAX=softmax, ROOT=root, WHOLE=whole, maxnreg=REGISTERS, **tile)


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
    count, columns = a.shape
    tile = _tile(columns, _TILE)
    tensors = upstream, a, b, result, saved, grad_a, grad_b
    sizes = count, columns, upstream.stride(0), *a.stride(), *b.stride()
    grid = (triton.cdiv(count, tile["ROWS"]) * triton.cdiv(columns, tile["WIDTH"]),)
    launch(js_backward_kernel, grid, *tensors, *sizes, SOFTMAX=softmax, ROOT=root, **tile)
