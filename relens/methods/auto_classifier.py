"""The default recipe for a classifier: labels made once beforehand, with DAGTL's distance taken class by class."""

import torch
from torch import Tensor

from relens.methods.dagtl import Dagtl
from relens.ranks import sum_over_ranks
from relens.training.batches import Batch
from relens_kernels import js_distance


class AutoClassifier(Dagtl):
    def forward(self, batch: Batch) -> dict[str, Tensor]:
        features = self.student.features(batch.plain)
        source, target = features.rows(batch.source), features.rows(batch.target)
        return {
            "source": self.student.loss(source, batch.targets(batch.source), self.class_weights),
            "target": self.student.loss(target, batch.targets(batch.target)),
            "class": self.config.dagtl.alignment * class_distance(features.embedding[:, 0], batch),
        }


def class_distance(embedding: Tensor, batch: Batch) -> Tensor:
    """Eq. 10 between the domains' mean embeddings of a class, averaged over the classes that the batch has in both."""
    shares, domains = batch.scores[:, 0], (batch.source, batch.target)
    with torch.autocast(embedding.device.type, enabled=False):
        source, target = (sum_over_ranks(shares[rows].T @ embedding[rows].float()) for rows in domains)
    weights = torch.minimum(*(sum_over_ranks(shares[rows].sum(0)) for rows in domains))
    return (js_distance(source, target) * weights).sum() / weights.sum().clamp(min=1e-6)
