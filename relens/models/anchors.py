"""Anchors and targets as torchvision's detectors take them."""

from typing import NamedTuple

import torch
from torch import Tensor
from torchvision.models.detection.anchor_utils import AnchorGenerator

from relens.models.backbones import STRIDES
from relens.models.records import Targets

_SIDES = (2.5, 4.0, 6.0)  # In strides. They are in pixels and not shares of the image, since training sees crops.
_RATIOS = (0.6, 1.0, 1.7)


class Truth(NamedTuple):
    """One image's boxes. Class 0 is the background."""

    boxes: Tensor
    labels: Tensor
    crowds: Tensor

    def in_crowd(self, xyxy: Tensor) -> Tensor:
        """Which of the boxes [N, 4] have their centre in a crowd."""
        centre = (xyxy[:, None, :2] + xyxy[:, None, 2:]) / 2
        return ((centre > self.crowds[:, :2]) & (centre < self.crowds[:, 2:])).all(-1).any(-1)


def truths(targets: Targets) -> list[Truth]:
    """Each image's boxes, without the padding and the boxes that have no area."""
    real, scored = (targets.xyxy[..., 2:] > targets.xyxy[..., :2]).all(-1), targets.scores.any(-1)
    return [
        Truth(xyxy[kept], scores[kept].argmax(-1) + 1, xyxy[crowd])
        for xyxy, scores, kept, crowd in zip(*targets, real & scored, real & ~scored, strict=True)
    ]


def anchor_generator() -> AnchorGenerator:
    """It tells torchvision's heads how many anchors a position has."""
    return AnchorGenerator((_SIDES,) * len(STRIDES), (_RATIOS,) * len(STRIDES))


def anchors_at(points: Tensor) -> Tensor:
    """[N·A, 4]: the A anchors centred on each of the `points`."""
    shapes = [[side / ratio**0.5 / 2, side * ratio**0.5 / 2] for ratio in _RATIOS for side in _SIDES]
    centre, half = points[:, None, :2], points[:, None, 2:] * torch.tensor(shapes, device=points.device)
    return torch.cat([centre - half, centre + half], dim=-1).flatten(0, 1)
