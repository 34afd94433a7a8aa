"""An anchor-free detector: a timm backbone, a top-down pyramid at strides 8, 16 and 32, and a head for each level."""

import math
from pathlib import Path
from typing import Any

import timm
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from relens.config import ModelConfig
from relens.errors import InputError
from relens.models.assignment import assign
from relens.models.boxes import ciou_loss
from relens.models.layers import Layer, backbone_layers
from relens.models.records import Features, Targets
from relens.ranks import sum_over_ranks

_STRIDES = (8, 16, 32)
_BOX_IN_STRIDES = 4  # The side of the box that a position predicts before it has learned anything.
_BOX_WEIGHT = 2.0


def _block(inputs: int, outputs: int, kernel: int) -> nn.Sequential:
    convolution = nn.Conv2d(inputs, outputs, kernel, padding=kernel // 2, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True))


def _positions(level: Tensor) -> Tensor:
    return level.permute(0, 2, 3, 1).flatten(1, 2)


class _Head(nn.Module):
    def __init__(self, width: int, classes: int) -> None:
        super().__init__()
        self.class_tower, self.box_tower = _block(width, width, 3), _block(width, width, 3)
        self.classify, self.regress = nn.Linear(width, classes), nn.Linear(width, 4)
        nn.init.constant_(self.classify.bias, -math.log(99))
        nn.init.normal_(self.regress.weight, std=0.01)
        nn.init.zeros_(self.regress.bias)

    def forward(self, level: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        embedding = _positions(self.class_tower(level))
        return embedding, self.classify(embedding), self.regress(_positions(self.box_tower(level)))


class OneStageDetector(nn.Module):
    """Takes RGB images as [B, H, W, 3] from 0 to 255, where H and W are multiples of 32."""

    mean: Tensor
    std: Tensor

    def __init__(self, config: ModelConfig, classes: int, backbone_weights: Path | None = None) -> None:
        super().__init__()
        self.width, self.classes = config.width, classes
        name = config.backbone.removeprefix("timm/")
        if not timm.is_model(name):
            raise InputError(f"timm has no backbone {name!r}.")
        backbone: Any = timm.create_model(
            name,
            features_only=True,
            out_indices=(-3, -2, -1),
            pretrained=backbone_weights is not None,
            pretrained_cfg_overlay={"file": str(backbone_weights)} if backbone_weights else None,
        )
        self.backbone, levels, settings = backbone, backbone.feature_info, backbone.pretrained_cfg
        if tuple(levels.reduction()) != _STRIDES:
            raise InputError(f"The backbone {name!r} does not end in maps at strides 8, 16 and 32.")
        self.register_buffer("mean", torch.tensor(settings["mean"]) * 255)
        self.register_buffer("std", torch.tensor(settings["std"]) * 255)
        self.lateral = nn.ModuleList(_block(channels, config.width, 1) for channels in levels.channels())
        self.smooth = nn.ModuleList(_block(config.width, config.width, 3) for _ in _STRIDES)
        self.heads = nn.ModuleList(_Head(config.width, classes) for _ in _STRIDES)

    def layers(self) -> list[Layer]:
        return backbone_layers(self.backbone)

    def encode(self, images: Tensor) -> list[Tensor]:
        """The backbone's three maps, finest first."""
        return self.backbone(((images.float() - self.mean) / self.std).permute(0, 3, 1, 2))

    def features(self, images: Tensor) -> Features:
        maps = self.encode(images)
        levels: list[Tensor] = []
        for index in reversed(range(len(maps))):
            level = self.lateral[index](maps[index])
            if levels:
                level = level + F.interpolate(levels[0], scale_factor=2.0)
            levels.insert(0, self.smooth[index](level))
        outputs = [head(level) for head, level in zip(self.heads, levels, strict=True)]
        embedding, logits, offsets = (torch.cat(parts, dim=1) for parts in zip(*outputs, strict=True))
        points = torch.cat([_points(level, stride) for level, stride in zip(levels, _STRIDES, strict=True)])
        return Features(maps[-1].mean((2, 3)), embedding, logits.float(), offsets.float(), points)

    def predict(self, features: Features) -> tuple[Tensor, Tensor]:
        """Each position's box [B, N, 4] and class scores [B, N, classes], before suppression."""
        stride = features.points[:, 2:]
        centre = features.points[:, :2] + features.offsets[..., :2] * stride
        half = features.offsets[..., 2:].clamp(max=4).exp() * stride * (_BOX_IN_STRIDES / 2)
        return torch.cat([centre - half, centre + half], dim=-1), features.logits.sigmoid()

    def loss(self, features: Features, targets: Targets, class_weights: Tensor | None = None) -> Tensor:
        """Quality focal loss plus CIoU, for each unit of assigned quality."""
        with torch.autocast(features.logits.device.type, enabled=False):
            xyxy, scores = self.predict(features)
            wanted = assign(xyxy, scores, features.points, targets)
            # DAB's Eq. 12, with β = 2.
            entropy = F.binary_cross_entropy_with_logits(
                features.logits, wanted.scores, class_weights, reduction="none"
            )
            focal = ((wanted.scores - scores).square() * entropy).sum(-1) * wanted.counted
            quality = wanted.scores.sum(-1)
            total = focal + _BOX_WEIGHT * quality * ciou_loss(xyxy, wanted.xyxy)
            summed, weight = sum_over_ranks(torch.stack([total.sum(), quality.sum()]))
            return summed / weight.clamp(min=1)

    def forward(self, images: Tensor) -> tuple[Tensor, Tensor]:
        return self.predict(self.features(images))


def _points(level: Tensor, stride: int) -> Tensor:
    rows, columns = (torch.arange(size, device=level.device, dtype=torch.float32) for size in level.shape[2:])
    y, x = torch.meshgrid((rows + 0.5) * stride, (columns + 0.5) * stride, indexing="ij")
    return torch.stack([x, y, torch.full_like(x, stride)], dim=-1).flatten(0, 1)
