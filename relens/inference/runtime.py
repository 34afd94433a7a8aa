"""An exported model, from pictures to boxes or classes."""

from collections.abc import Sequence

import numpy as np

from relens.data.pictures import Picture
from relens.data.records import Box
from relens.data.zones import in_zones
from relens.inference.bundle import OUTPUTS, ModelCard
from relens.inference.engines import Cuda, Engine, OpenVino
from relens.inference.preprocessing import model_input, square_input
from relens.inference.suppression import best_of_each_class

MAP_MIN_SCORE = 0.001
"""The `min_score` at which mAP is measured."""
Outputs = Sequence[np.ndarray]
"""The model's outputs for one picture."""


class ExportedModel:
    """Loads the bytes of an ONNX file that relens exported. Threads may share it."""

    def __init__(self, model: bytes, threads: int = 0, streams: int = 1, cuda: bool = False) -> None:
        self._engine: Engine = Cuda(model) if cuda else OpenVino(model, threads, streams)
        self.card = ModelCard.model_validate_json(self._engine.card)

    def outputs(self, images: np.ndarray) -> list[np.ndarray]:
        return self._engine.run(images, OUTPUTS[self.card.task])

    def infer(self, pictures: Sequence[Picture]) -> list[Outputs]:
        """Pictures of one shape go through as one batch."""
        inputs = list(map(model_input if self.card.task == "detect" else square_input, pictures))
        batches: dict[object, list[int]] = {}
        for index, images in enumerate(inputs):
            batches.setdefault(images.shape if self.card.any_batch_size else index, []).append(index)
        results: dict[int, Outputs] = {}
        for indices in batches.values():
            outputs = self.outputs(np.concatenate([inputs[index] for index in indices]))
            results.update(zip(indices, zip(*outputs, strict=True), strict=True))
        return [results[index] for index in range(len(pictures))]

    def classes(self, outputs: Outputs) -> dict[str, float]:
        """A classifier's probability of each class, best first."""
        (scores,) = outputs
        return {self.card.classes[one]: round(float(scores[one]), 6) for one in np.argsort(-scores, kind="stable")}

    def boxes(self, picture: Picture, outputs: Outputs, min_score: float | None = None) -> tuple[Box, ...]:
        """Boxes in the original's pixels, best first. With no `min_score`, the model's own thresholds apply.

        A classifier gives one box, around the whole image, with its best class.
        """
        if self.card.task == "classify":
            label, score = next(iter(self.classes(outputs).items()))
            return (Box((0, 0, picture.width, picture.height), label, score=score),) * (score >= (min_score or 0))
        least = self.card.thresholds if min_score is None else min_score
        rows = np.unique(np.nonzero(outputs[1] >= least)[0])
        xyxy, scores = outputs[0][rows], outputs[1][rows]
        xyxy = (xyxy / picture.scale_xyxy).clip(0, [picture.width, picture.height] * 2).round(2)
        if self.card.ignore:
            scores[in_zones(xyxy, picture.width, picture.height, self.card.ignore)] = -1
        return best_of_each_class(xyxy, scores, self.card.classes, least)

    def detect(self, picture: Picture, min_score: float | None = None) -> tuple[Box, ...]:
        return self.boxes(picture, self.infer([picture])[0], min_score)
