"""Whole images for a classifier, as its frozen layers leave them."""

from dataclasses import dataclass

import numpy as np

from relens.data.labels import Labels
from relens.training.trunk_outputs import TrunkOutputs


@dataclass(frozen=True)
class Images:
    outputs: TrunkOutputs
    labels: list[Labels]

    def draw(self, random: np.random.Generator) -> tuple[np.ndarray, Labels]:
        index = int(random.integers(len(self.labels)))
        return self.outputs[index], self.labels[index]
