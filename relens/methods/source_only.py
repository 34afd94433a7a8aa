"""Supervised training on the source, with the augmentation and averaging that every other method has."""

from torch import Tensor

from relens.methods.method import Method
from relens.training.batches import Batch


class SourceOnly(Method):
    def forward(self, batch: Batch) -> dict[str, Tensor]:
        return {"source": self.student.loss(self.student.features(batch.augmented()), batch.targets(batch.source))}
