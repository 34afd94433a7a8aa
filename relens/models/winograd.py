"""3×3 convolutions in a quarter of the multiplications: Winograd's F(4×4, 3×3), as in Lavin and Gray.

On a CPU with only AVX2, training is bound by fp32 arithmetic, and PyTorch convolves directly. Here each 6×6 tile of the
input and each kernel is transformed, the channels are mixed by 36 matrix products, and a last transform gives 4×4
outputs. Every step is a matrix product or a copy, so autograd's backward pass saves as much.
"""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

_LEAST_CHANNELS = 96  # With fewer, or with no backward pass, the transforms cost about what they save.


def _both_axes(rows: list[list[float]]) -> Tensor:
    matrix = torch.tensor(rows, dtype=torch.float32)
    return torch.kron(matrix, matrix)


# fmt: off
_INPUT = _both_axes([
    [4,  0, -5,  0, 1, 0],
    [0, -4, -4,  1, 1, 0],
    [0,  4, -4, -1, 1, 0],
    [0, -2, -1,  2, 1, 0],
    [0,  2, -1, -2, 1, 0],
    [0,  4,  0, -5, 0, 1],
])
_KERNEL = _both_axes([
    [ 6,  0,  0],
    [-4, -4, -4],
    [-4,  4, -4],
    [ 1,  2,  4],
    [ 1, -2,  4],
    [ 0,  0, 24],
]) / 24**2
_OUTPUT = _both_axes([
    [1, 1,  1, 1,  1, 0],
    [0, 1, -1, 2, -2, 0],
    [0, 1,  1, 4,  4, 0],
    [0, 1, -1, 8, -8, 1],
])
# fmt: on


def winograd(x: Tensor, weight: Tensor) -> Tensor:
    """`F.conv2d(x, weight, padding=1)`, for a height and a width that are multiples of 4."""
    batch, channels, height, width = x.shape
    outputs = len(weight)
    padded = F.pad(x.permute(0, 2, 3, 1), (0, 0, 1, 1, 1, 1))
    rows = torch.arange(6)[:, None] + torch.arange(0, height, 4)
    columns = torch.arange(6)[:, None] + torch.arange(0, width, 4)
    places = torch.arange(padded[..., 0].numel()).view(padded.shape[:3])[:, rows[:, None, :, None], columns[:, None]]
    tiles = padded.view(-1, channels).index_select(0, places.permute(1, 2, 0, 3, 4).flatten())
    tiles = (_INPUT @ tiles.view(36, -1)).view(36, -1, channels)
    kernels = (_KERNEL @ weight.permute(2, 3, 0, 1).reshape(9, -1)).view(36, outputs, channels)
    mixed = _OUTPUT @ torch.bmm(tiles, kernels.transpose(1, 2)).view(36, -1)
    image = mixed.view(4, 4, batch, height // 4, width // 4, outputs).permute(2, 3, 0, 4, 1, 5)
    return image.reshape(batch, height, width, outputs).permute(0, 3, 1, 2)


class _WinogradConv2d(nn.Conv2d):
    def forward(self, input: Tensor) -> Tensor:
        if input.shape[2] % 4 or input.shape[3] % 4:
            return super().forward(input)
        return winograd(input, self.weight)


def use_winograd(model: nn.Module) -> None:
    """Switch the wide 3×3 convolutions that are being trained. Their weights and names stay as they are."""
    for module in model.modules():
        if type(module) is nn.Conv2d and module.bias is None and module.weight.requires_grad:
            shape = (
                module.kernel_size,
                module.stride,
                module.padding,
                module.dilation,
                module.groups,
                module.padding_mode,
            )
            if (
                shape == ((3, 3), (1, 1), (1, 1), (1, 1), 1, "zeros")
                and min(module.weight.shape[:2]) >= _LEAST_CHANNELS
            ):
                module.__class__ = _WinogradConv2d
