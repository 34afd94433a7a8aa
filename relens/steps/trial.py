"""Labelled frames to measure models on. Each result is kept, for the gate and then for the report."""

import numpy as np
from pydantic import BaseModel

from relens.data.records import Box
from relens.data.snapshot import Snapshot
from relens.evaluation.bootstrap import Comparison, compare, runs_of
from relens.evaluation.gate import Contender
from relens.evaluation.holdout import assess, detect_all, outside
from relens.evaluation.matches import Matches
from relens.evaluation.metrics import Accuracy, Metrics
from relens.inference.runtime import MAP_MIN_SCORE, ExportedModel
from relens.inference.suppression import best_of_each_class
from relens.steps.outside_boxes import OutsideBoxes
from relens.steps.step import Step


class Measured(BaseModel):
    metrics: Metrics | Accuracy
    matches: Matches
    served: list[tuple[Box, ...]] = []
    """Each frame's boxes that reach the model's thresholds."""


class Trial:
    """Labelled frames to measure models on. With `sample`, it is that many of the source's, and has no zones."""

    def __init__(self, step: Step, name: str, where: str, sample: int | None = None) -> None:
        self.step, self.snapshot = step, Snapshot(step.store, name)
        self._indices = self.snapshot.spread(sample) if sample else range(len(self.snapshot))
        self.frames = [self.snapshot.frames[index] for index in self._indices]
        self.has_boxes = any(not box.crowd for frame in self.frames for box in frame.boxes)
        self._zones, self._task = [] if sample else step.config.ignore, step.config.model.task
        self._is_estimate = name in (step.run.reference, step.run.reference_before)
        self._inputs, self._where = (name, sample, self._zones), f" on {where}"

    def measure(self, contender: Contender) -> Measured:
        def detect() -> Measured:
            model, what = ExportedModel(self.step.store.blob(contender.checksum)), contender.name + self._where
            model.card.ignore = []  # Every model is judged with today's zones, whichever it was stored with.
            found = detect_all(model, self.snapshot, self._indices, f"Measuring {what}")
            least = dict(zip(model.card.classes, model.card.thresholds, strict=True))
            served = [
                tuple(box for box in outside(boxes, frame, self._zones) if (box.score or 0) >= least[box.label])
                for boxes, frame in zip(found, self.frames, strict=True)
            ]
            return self._assessed(found).model_copy(update={"served": found if self._task == "classify" else served})

        what = f"figures of {contender.name}{self._where}"
        return self.step.once(what, Measured, (contender.checksum, self._inputs), detect)

    def measure_baseline(self, baseline: OutsideBoxes) -> Measured:
        matches, classes, detections = baseline.class_matches(), self.step.run.classes, []
        for xyxy, scores in baseline.label(self.snapshot, self._indices, "Measuring the baseline"):
            detections.append(best_of_each_class(xyxy, scores @ matches, classes, MAP_MIN_SCORE))
        return self._assessed(detections)

    def gain(self, ours: Contender, theirs: Contender) -> Comparison:
        return self.compare(self.measure(ours), self.measure(theirs))

    def compare(self, ours: Measured, theirs: Measured) -> Comparison:
        return compare(ours.matches, theirs.matches, self.runs, self._is_estimate)

    @property
    def runs(self) -> np.ndarray:
        return np.arange(len(self.frames)) if self._task == "classify" else runs_of(self.frames)

    def _assessed(self, detections: list[tuple[Box, ...]]) -> Measured:
        metrics, matches = assess(self.frames, detections, self._task, self._zones)
        return Measured(metrics=metrics, matches=matches)
