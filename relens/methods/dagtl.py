"""DAGTL-OD: class-weighted detection on the source, with JS alignment of whole images and of objects."""

import torch
from torch import Tensor

from relens.config import Config
from relens.methods.foreground import foreground
from relens.methods.method import Method
from relens.models.model import Model
from relens.models.records import Features
from relens.ranks import ratio_over_ranks, sum_over_ranks
from relens.training.batches import Batch
from relens_kernels import js_distance, pairwise_js_distance


class Dagtl(Method):
    class_weights: Tensor | None

    def __init__(self, student: Model, config: Config, class_counts: Tensor) -> None:
        super().__init__(student, config, class_counts)
        weights = class_counts.max() / class_counts.clamp(min=1)  # Eq. 9
        # Scaled to a mean of 1 over the source's boxes, which keeps the balance with the other terms.
        weights = weights * class_counts.sum() / (weights @ class_counts)
        self.register_buffer("class_weights", weights if config.dagtl.class_weights else None)

    def forward(self, batch: Batch) -> dict[str, Tensor]:
        """Eq. 15, and Eq. 11 for a classifier."""
        features = self.student.features(batch.augmented())
        source = self.student.loss(features.rows(batch.source), batch.targets(batch.source), self.class_weights)
        distances = self.distances(features, batch)
        return {"source": source} | {name: self.config.dagtl.alignment * value for name, value in distances.items()}

    def distances(self, features: Features, batch: Batch) -> dict[str, Tensor]:
        distances = {}
        if self.config.dagtl.images:
            distances["image"] = mean_distance(features.pooled, batch)  # Eq. 13
        if self.config.dagtl.objects:
            distances["object"] = object_distance(features, batch)
        return distances


def mean_distance(values: Tensor, batch: Batch) -> Tensor:
    """The JS distance between the domains' means of `values` [B, D]. The operator normalises, so sums will do."""
    source, target = (sum_over_ranks(values[rows].float().sum(0)) for rows in (batch.source, batch.target))
    return js_distance(source[None], target[None])[0]


def object_distance(features: Features, batch: Batch) -> Tensor:
    """Eq. 14: from each target region to the nearest source region of its predicted class, on this rank."""
    embedding, _, scores = foreground(features)
    weights, classes = scores.max(-1)
    distances = pairwise_js_distance(embedding[batch.target].flatten(0, 1), embedding[batch.source].flatten(0, 1))
    alike = classes[batch.target].flatten()[:, None] == classes[batch.source].flatten()
    nearest = torch.where(alike, distances, 1.0).amin(dim=1)
    weights = weights[batch.target].flatten() * alike.any(dim=1)
    return ratio_over_ranks((weights * nearest).sum(), weights.sum())
