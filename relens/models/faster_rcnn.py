"""torchvision's Faster R-CNN on the pyramid."""

from pathlib import Path
from types import SimpleNamespace

import torch
import torch.nn.functional as F
from torch import Tensor
from torchvision.models.detection.faster_rcnn import FasterRCNN, FastRCNNPredictor, TwoMLPHead
from torchvision.models.detection.roi_heads import fastrcnn_loss
from torchvision.models.detection.rpn import concat_box_prediction_layers
from torchvision.ops import MultiScaleRoIAlign

from relens.config import ModelConfig
from relens.models.anchors import Truth, anchor_generator, anchors_at, truths
from relens.models.backbones import STRIDES
from relens.models.pyramid import PyramidModel
from relens.models.records import Features, Targets
from relens.ranks import ratio_over_ranks

_LEVELS = [str(stride) for stride in STRIDES]
_GRID, _REGION_WIDTH = 7, 512
_PROPOSALS, _SAMPLED, _ALIGNED = 128, 48, 16  # In an image: all, those in the loss, and those that methods see.


class FasterRcnn(PyramidModel):
    """Its objects are the region proposals, as the box head sees them."""

    any_batch_size = False

    def __init__(self, config: ModelConfig, classes: int, backbone_weights: Path | None = None) -> None:
        super().__init__(config, classes, backbone_weights)
        whole = FasterRCNN(
            SimpleNamespace(out_channels=config.width),
            rpn_anchor_generator=anchor_generator(),
            rpn_pre_nms_top_n_train=300,
            rpn_post_nms_top_n_train=_PROPOSALS,
            rpn_post_nms_top_n_test=_PROPOSALS,
            box_roi_pool=MultiScaleRoIAlign(_LEVELS, _GRID, sampling_ratio=1),
            box_head=TwoMLPHead(config.width * _GRID**2, _REGION_WIDTH),
            box_predictor=FastRCNNPredictor(_REGION_WIDTH, classes + 1),
            box_batch_size_per_image=_SAMPLED,
        )
        self.rpn, self.roi_heads = whole.rpn, whole.roi_heads

    def features(self, images: Tensor) -> Features:
        pooled, levels, points = self.pyramid(images)
        by_level, count = self.rpn.head(levels), len(images)
        objectness, deltas = (flat.float() for flat in concat_box_prediction_layers(*by_level))
        decoded = self.rpn.box_coder.decode_single(deltas.detach(), anchors_at(points).repeat(count, 1))
        anchors_by_level = [level.shape[1] * level.shape[2] * level.shape[3] for level in by_level[0]]
        found, _ = self.rpn.filter_proposals(
            decoded.view(count, -1, 4), objectness, [images.shape[1:3]] * count, anchors_by_level
        )
        proposals = torch.stack([F.pad(boxes, (0, 0, 0, _PROPOSALS))[:_PROPOSALS] for boxes in found])
        regions = proposals[:, :_ALIGNED] if self.training else proposals
        embedding, logits, offsets = (
            flat.view(count, -1, flat.shape[-1]) for flat in self._read(levels, list(regions.unbind()))
        )
        scores = logits.softmax(-1)[..., 1:] * (regions[..., 2:3] > 0)  # The padding has no score.
        inner = proposals, objectness.view(count, -1), deltas.view(count, -1, 4), *levels
        return Features(pooled, embedding, scores, offsets, inner, points)

    def predict(self, features: Features) -> tuple[Tensor, Tensor]:
        """A region has a box for each class, which carries that class's score alone."""
        count, regions = len(features.scores), features.inner[0][:, : features.scores.shape[1]]
        xyxy = self.roi_heads.box_coder.decode_single(features.offsets.flatten(0, 1), regions.flatten(0, 1))
        scores = features.scores[..., None] * torch.eye(self.classes, device=xyxy.device)
        return xyxy[:, 4:].reshape(count, -1, 4), scores.flatten(1, 2)

    def loss(self, features: Features, targets: Targets, class_weights: Tensor | None = None) -> Tensor:
        """DAGTL's Eq. 12, cross-entropy plus smooth L1, for the proposals and for the regions."""
        (proposals, objectness, deltas, *levels), images = features.inner, truths(targets)
        total = self._proposal_loss(objectness, deltas, anchors_at(features.points), images)
        candidates = [
            boxes[(boxes[:, 2] > 0) & ~truth.in_crowd(boxes)] for boxes, truth in zip(proposals, images, strict=True)
        ]
        regions, _, labels, wanted = self.roi_heads.select_training_samples(
            candidates, [truth._asdict() for truth in images]
        )
        _, logits, offsets = self._read(levels, regions)
        weights = None if class_weights is None else F.pad(class_weights, (1, 0), value=1)
        entropy = F.cross_entropy(logits, torch.cat(labels), weights, reduction="sum")
        # With no region left, torchvision's mean would be 0/0.
        boxes = fastrcnn_loss(logits, offsets, labels, wanted)[1] if len(logits) else offsets.sum()
        total = total + entropy / max(1, len(logits)) + boxes
        return ratio_over_ranks(total * len(images), total.new_tensor(len(images)), least=1)

    def _proposal_loss(self, objectness: Tensor, deltas: Tensor, anchors: Tensor, images: list[Truth]) -> Tensor:
        each = [anchors] * len(images)
        labels, matched = self.rpn.assign_targets_to_anchors(each, [truth._asdict() for truth in images])
        for marks, truth in zip(labels, images, strict=True):
            marks[(marks == 0) & truth.in_crowd(anchors)] = -1
        if all((marks < 0).all() for marks in labels):
            return (objectness.sum() + deltas.sum()) * 0
        wanted = self.rpn.box_coder.encode(matched, each)
        return torch.add(*self.rpn.compute_loss(objectness, deltas.flatten(0, 1), labels, wanted))

    def _read(self, levels: list[Tensor], regions: list[Tensor]) -> tuple[Tensor, Tensor, Tensor]:
        """The embedding, class logits and box offsets of each image's regions, all in one dimension."""
        size = [int(side) * STRIDES[0] for side in levels[0].shape[2:]]  # Only tells the pooler its scales.
        pooled = self.roi_heads.box_roi_pool(dict(zip(_LEVELS, levels, strict=True)), regions, [size])
        embedding = self.roi_heads.box_head(pooled)
        logits, offsets = self.roi_heads.box_predictor(embedding)
        return embedding, logits.float(), offsets.float()
