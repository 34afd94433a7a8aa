"""Which device to compute on, and in what precision."""

from typing import TypeVar

import torch
from torch import nn

_Module = TypeVar("_Module", bound=nn.Module)


def best_device() -> torch.device:
    """This process's GPU, if there is one."""
    return torch.device("cuda", torch.cuda.current_device()) if torch.cuda.is_available() else torch.device("cpu")


def has_bf16(device: torch.device) -> bool:
    """Whether the device has bfloat16 instructions. Emulated, it is slower than float32."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    # The second test follows ONEDNN_MAX_CPU_ISA, but alone it would accept emulation.
    return torch.cpu._is_avx512_bf16_supported() and torch.ops.mkldnn._is_mkldnn_bf16_supported()


def has_only_avx2(device: torch.device) -> bool:
    return device.type == "cpu" and torch.backends.cpu.get_cpu_capability() == "AVX2" and not has_bf16(device)


def mixed_precision(device: torch.device) -> torch.autocast:
    return torch.autocast(device.type, dtype=torch.bfloat16, enabled=has_bf16(device))


def placed(module: _Module, device: torch.device) -> _Module:
    """The module on the device, in the channels-last layout that its convolutions run fastest in."""
    return module.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
