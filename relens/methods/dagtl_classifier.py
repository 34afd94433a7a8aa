"""DAGTL-IC: class-weighted cross-entropy on the source, with JS alignment of the bottleneck."""

from torch import Tensor

from relens.methods.dagtl import Dagtl, mean_distance
from relens.models.records import Features
from relens.training.batches import Batch


class DagtlClassifier(Dagtl):
    def distances(self, features: Features, batch: Batch) -> dict[str, Tensor]:
        return {"image": mean_distance(features.embedding[:, 0], batch)} if self.config.dagtl.images else {}  # Eq. 10
