"""A model's figures on labelled frames."""

from collections.abc import Sequence

import numpy as np

from relens.data.records import Box, Frame
from relens.data.snapshot import Snapshot
from relens.data.zones import Zones, in_zones
from relens.evaluation.matches import Matches, match_boxes, match_images
from relens.evaluation.metrics import Accuracy, Metrics, measure, measure_accuracy
from relens.inference.bundle import Task
from relens.inference.runtime import MAP_MIN_SCORE, ExportedModel
from relens.progress import track


def detect_all(model: ExportedModel, snapshot: Snapshot, indices: Sequence[int], what: str) -> list[tuple[Box, ...]]:
    """`what` names the work in the progress display."""
    least = MAP_MIN_SCORE if model.card.task == "detect" else 0
    return [model.detect(snapshot.picture(one, model.card.size), least) for one in track(indices, what, len(indices))]


def assess(
    frames: Sequence[Frame], detections: Sequence[Sequence[Box]], task: Task, zones: Zones = ()
) -> tuple[Metrics | Accuracy, Matches]:
    """Boxes in the `zones` count for nothing, whether they are true or detected."""
    truth = [outside(frame.boxes, frame, zones) for frame in frames]
    found = [outside(boxes, frame, zones) for boxes, frame in zip(detections, frames, strict=True)]
    if task == "classify":
        return measure_accuracy(truth, found), match_images(truth, found)
    return measure(truth, found), match_boxes(truth, found)


def outside(boxes: Sequence[Box], frame: Frame, zones: Zones) -> list[Box]:
    inside = in_zones(np.array([box.xyxy for box in boxes]).reshape(-1, 4), frame.width, frame.height, zones)
    return [box for box, ignored in zip(boxes, inside, strict=True) if box.crowd or not ignored]
