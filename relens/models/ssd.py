"""torchvision's SSD on the pyramid."""

from pathlib import Path
from types import SimpleNamespace

import torch
import torch.nn.functional as F
from torch import Tensor
from torchvision.models.detection.ssd import SSD
from torchvision.ops import box_iou

from relens.config import ModelConfig
from relens.models.anchors import Truth, anchor_generator, anchors_at, truths
from relens.models.backbones import STRIDES
from relens.models.pyramid import PyramidModel, positions
from relens.models.records import Features, Targets
from relens.ranks import ratio_over_ranks


class Ssd(PyramidModel):
    """It has no regions, so its objects are the pyramid's positions, each scored as its best anchor."""

    any_batch_size = False

    def __init__(self, config: ModelConfig, classes: int, backbone_weights: Path | None = None) -> None:
        super().__init__(config, classes, backbone_weights)
        pyramid = SimpleNamespace(out_channels=[config.width] * len(STRIDES))
        self.ssd = SSD(pyramid, anchor_generator(), (config.size, config.size), classes + 1)
        self._anchors = self.ssd.anchor_generator.num_anchors_per_location()[0]

    def features(self, images: Tensor) -> Features:
        pooled, levels, points = self.pyramid(images)
        outputs = self.ssd.head(levels)
        logits, offsets = outputs["cls_logits"].float(), outputs["bbox_regression"].float()
        scores = logits.softmax(-1)[..., 1:].unflatten(1, (-1, self._anchors)).amax(2)
        embedding = torch.cat([positions(level) for level in levels], dim=1)
        by_position = offsets.reshape(len(offsets), -1, 4 * self._anchors)
        return Features(pooled, embedding, scores, by_position, (logits, offsets), points)

    def predict(self, features: Features) -> tuple[Tensor, Tensor]:
        (logits, offsets), anchors = features.inner, anchors_at(features.points)
        xyxy = torch.stack([self.ssd.box_coder.decode_single(offsets[row], anchors) for row in range(len(offsets))])
        return xyxy, logits.softmax(-1)[..., 1:]

    def loss(self, features: Features, targets: Targets, class_weights: Tensor | None = None) -> Tensor:
        """DAGTL's Eq. 12: cross-entropy on the matched anchors and the hardest others, plus smooth L1."""
        (logits, offsets), anchors, images = features.inner, anchors_at(features.points), truths(targets)
        matches = [self._match(truth, anchors) for truth in images]
        matched = torch.stack(matches) >= 0
        ignored = torch.stack([truth.in_crowd(anchors) for truth in images]) & ~matched
        certain_background = F.one_hot(ignored.new_zeros((), dtype=torch.long), self.classes + 1) * 100.0
        outputs = {
            "cls_logits": torch.where(ignored[..., None], certain_background, logits),
            "bbox_regression": offsets,
        }
        losses = self.ssd.compute_loss([one._asdict() for one in images], outputs, [anchors] * len(images), matches)
        total = sum(losses.values()) * matched.sum().clamp(min=1)
        if class_weights is not None:  # torchvision's loss has counted each matched anchor once.
            labels = torch.cat([one.labels[match[match >= 0]] for one, match in zip(images, matches, strict=True)])
            total = total + (class_weights[labels - 1] - 1) @ F.cross_entropy(logits[matched], labels, reduction="none")
        return ratio_over_ranks(total, matched.sum(), least=1)

    def _match(self, truth: Truth, anchors: Tensor) -> Tensor:
        if not len(truth.boxes):
            return torch.full((len(anchors),), -1, device=anchors.device)
        return self.ssd.proposal_matcher(box_iou(truth.boxes, anchors))
