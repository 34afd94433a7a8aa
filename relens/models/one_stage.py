"""An anchor-free detector with a head for each level of the pyramid."""

import math
from pathlib import Path

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from relens.config import ModelConfig
from relens.models.assignment import assign
from relens.models.backbones import STRIDES
from relens.models.boxes import ciou_loss
from relens.models.pyramid import PyramidModel, block, positions
from relens.models.records import Features, Targets
from relens.ranks import ratio_over_ranks

_BOX_IN_STRIDES = 4  # The side of the box that a position predicts before it has learned anything.
_BOX_WEIGHT = 2.0


class _Head(nn.Module):
    def __init__(self, width: int, classes: int) -> None:
        super().__init__()
        self.class_tower, self.box_tower = block(width, width, 3), block(width, width, 3)
        self.classify, self.regress = nn.Linear(width, classes), nn.Linear(width, 4)
        nn.init.constant_(self.classify.bias, -math.log(99))
        nn.init.normal_(self.regress.weight, std=0.01)
        nn.init.zeros_(self.regress.bias)

    def forward(self, level: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        embedding = positions(self.class_tower(level))
        return embedding, self.classify(embedding), self.regress(positions(self.box_tower(level)))


class OneStageDetector(PyramidModel):
    def __init__(self, config: ModelConfig, classes: int, backbone_weights: Path | None = None) -> None:
        super().__init__(config, classes, backbone_weights)
        self.heads = nn.ModuleList(_Head(config.width, classes) for _ in STRIDES)

    def features(self, images: Tensor) -> Features:
        pooled, levels, points = self.pyramid(images)
        outputs = [head(level) for head, level in zip(self.heads, levels, strict=True)]
        embedding, logits, offsets = (torch.cat(parts, dim=1) for parts in zip(*outputs, strict=True))
        logits = logits.float()
        return Features(pooled, embedding, logits.sigmoid(), offsets.float(), (logits,), points)

    def predict(self, features: Features) -> tuple[Tensor, Tensor]:
        stride = features.points[:, 2:]
        centre = features.points[:, :2] + features.offsets[..., :2] * stride
        half = features.offsets[..., 2:].clamp(max=4).exp() * stride * (_BOX_IN_STRIDES / 2)
        return torch.cat([centre - half, centre + half], dim=-1), features.scores

    def loss(self, features: Features, targets: Targets, class_weights: Tensor | None = None) -> Tensor:
        """Quality focal loss plus CIoU, for each unit of assigned quality."""
        with torch.autocast(features.scores.device.type, enabled=False):
            xyxy, scores = self.predict(features)
            wanted = assign(xyxy, scores, features.points, targets)
            # DAB's Eq. 12, with β = 2.
            (logits,) = features.inner
            entropy = F.binary_cross_entropy_with_logits(logits, wanted.scores, class_weights, reduction="none")
            focal = ((wanted.scores - scores).square() * entropy).sum(-1) * wanted.counted
            quality = wanted.scores.sum(-1)
            total = focal + _BOX_WEIGHT * quality * ciou_loss(xyxy, wanted.xyxy)
            return ratio_over_ranks(total.sum(), quality.sum(), least=1)
