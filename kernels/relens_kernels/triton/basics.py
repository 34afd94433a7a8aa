"""What the kernels share: a masked load, the hardware's logarithm, and launching on a tensor's device."""

from typing import Any

import torch
import triton
import triton.language as tl

from relens_kernels import forms

EPSILON = tl.constexpr(forms.EPSILON)
LEAST_PROBABILITY = tl.constexpr(forms.LEAST_PROBABILITY)
LEAST_DISTANCE = tl.constexpr(forms.LEAST_DISTANCE)
REGISTERS = 128  # With no stated limit, ptxas sometimes spills a value to get down to 64.
_INTERPRETED = tl.constexpr(triton.knobs.runtime.interpret)


@triton.jit
def load_tile(
    pointer: tl.tensor,
    rows: tl.tensor,
    columns: tl.tensor,
    row_stride: tl.tensor,
    column_stride: tl.tensor,
    mask: tl.tensor,
    other: tl.constexpr,
) -> tl.tensor:
    """A tile in fp32. `rows` and `columns` broadcast against each other."""
    offsets = rows.to(tl.int64) * row_stride + columns.to(tl.int64) * column_stride
    return tl.where(mask, tl.load(pointer + offsets, mask=mask).to(tl.float32), other)


@triton.jit
def log2(x: tl.tensor) -> tl.tensor:
    """One instruction, good to about 2⁻²², where `tl.log2` is a polynomial. The interpreter cannot run assembly."""
    if _INTERPRETED:
        return tl.log2(x)
    else:
        return tl.inline_asm_elementwise("lg2.approx.ftz.f32 $0, $1;", "=f,f", [x], tl.float32, is_pure=True, pack=1)


def launch(kernel: Any, grid: tuple[int, ...], *arguments: Any, **constants: Any) -> None:
    with torch.cuda.device_of(arguments[0]):
        kernel[grid](*arguments, **constants)
