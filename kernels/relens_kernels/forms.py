"""Choosing between an operator's two forms, and what both must agree on."""

import importlib
from types import ModuleType
from typing import Literal

import torch
from torch import Tensor

Normalize = Literal["l1", "softmax"]

EPSILON = 1e-8
"""Added to each entry before L1 normalisation, so that an all-zero row is uniform."""
LEAST_PROBABILITY = 1e-30
"""Probabilities are raised to this, so that their logarithms are finite."""
LEAST_DISTANCE = 1e-4
"""The root has no gradient at zero. Under this distance, the slope at this distance is used."""
BLOCK_ELEMENTS = 1 << 18
"""The PyTorch forms work on pieces of about this size, which stay in a core's cache."""

_DTYPES = (torch.float32, torch.float16, torch.bfloat16)


def uses_triton(tensor: Tensor) -> bool:
    return tensor.is_cuda


def form(operator: str, tensor: Tensor) -> ModuleType:
    """The module whose `forward` and `backward` compute `operator` on this tensor's device."""
    return importlib.import_module(f"relens_kernels.{'triton' if uses_triton(tensor) else 'pytorch'}.{operator}")


def check_matrices(*matrices: Tensor, normalize: str = "l1") -> None:
    first = matrices[0]
    if normalize not in ("l1", "softmax"):
        raise ValueError(f"normalize must be 'l1' or 'softmax', not {normalize!r}")
    for matrix in matrices:
        if matrix.ndim != 2 or matrix.shape[1] == 0 or matrix.shape[1] != first.shape[1]:
            shapes = " and ".join(str(tuple(one.shape)) for one in matrices)
            raise ValueError(f"expected [rows, D] with one D of at least 1, got {shapes}")
        if matrix.dtype not in _DTYPES:
            raise TypeError(f"expected float32, float16 or bfloat16, got {matrix.dtype}")
        if matrix.device != first.device:
            raise ValueError(f"the inputs are on {first.device} and {matrix.device}")


def probabilities(rows: Tensor, softmax: bool) -> Tensor:
    """Each row as a distribution in fp32, with no entry at zero."""
    if softmax:
        return rows.float().softmax(dim=1).clamp(min=LEAST_PROBABILITY)
    mass = rows.float().relu() + EPSILON
    return mass / mass.sum(dim=1, keepdim=True)


def pieces(length: int, elements_each: int) -> list[slice]:
    """Slices of `range(length)` that each cover about `BLOCK_ELEMENTS`."""
    step = max(1, BLOCK_ELEMENTS // elements_each)
    return [slice(start, start + step) for start in range(0, length, step)]
