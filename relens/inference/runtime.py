"""An exported model on ONNX Runtime."""

import os
from typing import Any

import numpy as np

from relens.data.pictures import Picture
from relens.data.records import Box
from relens.data.zones import in_zones
from relens.inference.bundle import INPUT, METADATA_KEY, OUTPUTS, ModelCard
from relens.inference.preprocessing import model_input, square_input
from relens.inference.suppression import best_of_each_class

MAP_MIN_SCORE = 0.001
"""The `min_score` at which mAP is measured."""


def onnx_session(model: bytes | str, threads: int = 0) -> Any:
    """A session on the model's bytes or path. Each call works on `threads` threads, or by default on every core."""
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # Read when the library is imported.
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    # Idle threads would otherwise spin on the cores that decode the next frame.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])


class ExportedModel:
    """Loads the bytes of an ONNX file that relens exported. Threads may share it."""

    def __init__(self, model: bytes, threads: int = 0) -> None:
        self._session = onnx_session(model, threads)
        self.card = ModelCard.model_validate_json(self._session.get_modelmeta().custom_metadata_map[METADATA_KEY])

    def outputs(self, images: np.ndarray) -> list[np.ndarray]:
        return self._session.run(OUTPUTS[self.card.task], {INPUT: images})

    def classify(self, picture: Picture) -> dict[str, float]:
        """Each class's probability, best first."""
        ((scores,),) = self.outputs(square_input(picture))
        return {self.card.classes[one]: round(float(scores[one]), 6) for one in np.argsort(-scores, kind="stable")}

    def detect(self, picture: Picture, min_score: float | None = None) -> tuple[Box, ...]:
        """Boxes in the original's pixels, best first. With no `min_score`, the model's own thresholds apply.

        A classifier gives one box, around the whole image, with its best class.
        """
        if self.card.task == "classify":
            label, score = next(iter(self.classify(picture).items()))
            return (Box((0, 0, picture.width, picture.height), label, score=score),) * (score >= (min_score or 0))
        (xyxy,), (scores,) = self.outputs(model_input(picture))
        xyxy = (xyxy / picture.scale_xyxy).clip(0, [picture.width, picture.height] * 2).round(2)
        if self.card.ignore:
            scores[in_zones(xyxy, picture.width, picture.height, self.card.ignore)] = -1
        least = self.card.thresholds if min_score is None else min_score
        return best_of_each_class(xyxy, scores, self.card.classes, least)
