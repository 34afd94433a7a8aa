"""DAGTL-OD: class-weighted detection on the source, with JS alignment of whole images and of objects."""

import torch
from torch import Tensor

from relens.config import Config
from relens.methods.foreground import foreground
from relens.methods.method import Method
from relens.models.one_stage import OneStageDetector
from relens.models.records import Features
from relens.ranks import sum_over_ranks
from relens.training.batches import Batch
from relens_kernels import js_distance, pairwise_js_distance


class Dagtl(Method):
    class_weights: Tensor

    def __init__(self, student: OneStageDetector, config: Config, class_counts: Tensor) -> None:
        super().__init__(student, config, class_counts)
        weights = class_counts.max() / class_counts.clamp(min=1)  # Eq. 9
        # Scaled to a mean of 1 over the source's boxes, which keeps the balance with the box loss.
        self.register_buffer("class_weights", weights * class_counts.sum() / (weights @ class_counts))

    def forward(self, batch: Batch) -> dict[str, Tensor]:
        features = self.student.features(batch.augmented())
        weight = self.config.dagtl.alignment
        return {  # Eq. 15
            "source": self.student.loss(features.rows(batch.source), batch.targets(batch.source), self.class_weights),
            "image": weight * image_distance(features, batch),
            "object": weight * object_distance(features, batch),
        }


def image_distance(features: Features, batch: Batch) -> Tensor:
    """Eq. 13, between the domains' mean features. The operator normalises, so sums will do."""
    pooled = features.pooled.float()
    source, target = (sum_over_ranks(pooled[rows].sum(0, keepdim=True)) for rows in (batch.source, batch.target))
    return js_distance(source, target)[0]


def object_distance(features: Features, batch: Batch) -> Tensor:
    """Eq. 14: from each target region to the nearest source region of its predicted class, on this rank."""
    embedding, _, scores = foreground(features)
    weights, classes = scores.max(-1)
    distances = pairwise_js_distance(embedding[batch.target].flatten(0, 1), embedding[batch.source].flatten(0, 1))
    alike = classes[batch.target].flatten()[:, None] == classes[batch.source].flatten()
    nearest = torch.where(alike, distances, 1.0).amin(dim=1)
    weights = weights[batch.target].flatten() * alike.any(dim=1)
    return sum_over_ranks((weights * nearest).sum()) / sum_over_ranks(weights.sum()).clamp(min=1e-6)
