"""What the three detectors share: a top-down pyramid over the backbone."""

from pathlib import Path

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from relens.config import ModelConfig
from relens.models.backbones import STRIDES
from relens.models.model import Model


def block(inputs: int, outputs: int, kernel: int) -> nn.Sequential:
    convolution = nn.Conv2d(inputs, outputs, kernel, padding=kernel // 2, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True))


def positions(level: Tensor) -> Tensor:
    """[B, C, H, W] as [B, H·W, C]."""
    return level.permute(0, 2, 3, 1).flatten(1, 2)


def points(images: Tensor, stride: int) -> Tensor:
    """[H·W, 3]: each position's x, y and stride.

    The sizes come from the images, because OpenVINO miscomputes an INT8 convolution whose output's shape is read.
    """
    sizes = (size // stride for size in images.shape[1:3])
    rows, columns = (torch.arange(size, device=images.device, dtype=torch.float32) for size in sizes)
    y, x = torch.meshgrid((rows + 0.5) * stride, (columns + 0.5) * stride, indexing="ij")
    return torch.stack([x, y, torch.full_like(x, stride)], dim=-1).flatten(0, 1)


class PyramidModel(Model):
    def __init__(self, config: ModelConfig, classes: int, backbone_weights: Path | None = None) -> None:
        super().__init__(config, classes, backbone_weights)
        channels = self.backbone.feature_info.channels()
        self.lateral = nn.ModuleList(block(count, config.width, 1) for count in channels)
        self.smooth = nn.ModuleList(block(config.width, config.width, 3) for _ in STRIDES)

    def pyramid(self, images: Tensor) -> tuple[Tensor, list[Tensor], Tensor]:
        """The backbone's pooled last map, the levels from the finest, and all their `points`."""
        maps = self.encode(images)
        levels: list[Tensor] = []
        for index in reversed(range(len(maps))):
            level = self.lateral[index](maps[index])
            if levels:
                level = level + F.interpolate(levels[0], scale_factor=2.0)
            levels.insert(0, self.smooth[index](level))
        return maps[-1].mean((2, 3)), levels, torch.cat([points(images, stride) for stride in STRIDES])
