"""The default recipe: DAB's student on labels made once beforehand, with DAGTL's alignment of objects."""

from torch import Tensor

from relens.methods.dab import Dab
from relens.methods.dagtl import object_distance
from relens.models.records import Features, Targets
from relens.training.batches import Batch


class Auto(Dab):
    def pseudo_labels(self, batch: Batch) -> Targets:
        """The labeller's and the source model's boxes. The teacher labels footage that has none."""
        return batch.targets(batch.target) if batch.labelled else super().pseudo_labels(batch)

    def branches(self, features: Features, batch: Batch) -> dict[str, Tensor]:
        terms, dagtl = super().branches(features, batch), self.config.dagtl
        return terms | ({"object": dagtl.alignment * object_distance(features, batch)} if dagtl.objects else {})
