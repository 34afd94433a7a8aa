"""COCO's mean average precision, and a classifier's accuracy."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import hotcoco
import numpy as np
from pydantic import BaseModel

from relens.data.entries import Entry
from relens.data.formats.coco import coco_document
from relens.data.records import Box
from relens.errors import InputError

_IOU_50, _IOU_75 = 0, 5


class ClassMetrics(BaseModel):
    boxes: int
    map: float
    map50: float
    map75: float


class Metrics(BaseModel):
    """Fractions from 0 to 1, averaged over the classes that have true boxes."""

    map: float
    map50: float
    map75: float
    per_class: dict[str, ClassMetrics]

    @property
    def headline(self) -> tuple[str, float]:
        """The figure that the gate judges, with its name."""
        return "mAP50", self.map50


class ClassAccuracy(BaseModel):
    images: int
    accuracy: float


class Accuracy(BaseModel):
    accuracy: float
    """The share of all images whose best class is the true one."""
    per_class: dict[str, ClassAccuracy]

    @property
    def headline(self) -> tuple[str, float]:
        return "accuracy", self.accuracy


def measure_accuracy(truth: Sequence[Sequence[Box]], detections: Sequence[Sequence[Box]]) -> Accuracy:
    """Each image has one true box and one predicted."""
    images = Counter(true.label for (true,) in truth)
    pairs = zip(truth, detections, strict=True)
    right = Counter(true.label for (true,), (found,) in pairs if true.label.casefold() == found.label.casefold())
    per_class = {name: ClassAccuracy(images=count, accuracy=right[name] / count) for name, count in images.items()}
    return Accuracy(accuracy=right.total() / images.total(), per_class=per_class)


def coco_evaluation(
    truth: Sequence[Sequence[Box]], detections: Sequence[Sequence[Box]]
) -> tuple[hotcoco.COCOeval, list[str]]:
    """An evaluation that has not run, and the classes that have true boxes. Names match whatever their case."""
    names = {box.label.casefold(): box.label for frame in truth for box in frame if not box.crowd}
    if not names:
        raise InputError("The truth has no boxes, so mAP is undefined.")
    ids = {name: number for number, name in enumerate(sorted(names), start=1)}

    def dataset(frames: Sequence[Sequence[Box]]) -> hotcoco.COCO:
        entries = [
            Entry("", Path(), tuple(box._replace(label=name) for box in frame if (name := box.label.casefold()) in ids))
            for frame in frames
        ]
        return hotcoco.COCO(coco_document(entries, ids))

    return hotcoco.COCOeval(dataset(truth), dataset(detections), "bbox"), [names[name] for name in ids]


def measure(truth: Sequence[Sequence[Box]], detections: Sequence[Sequence[Box]]) -> Metrics:
    """Compare each frame's detections with its true boxes."""
    evaluation, names = coco_evaluation(truth, detections)
    evaluation.evaluate()
    evaluation.accumulate()
    curves = evaluation.eval or {}
    precision = np.asarray(curves["precision"])[:, :, :, 0, -1].mean(axis=1)  # [IoU, class], at any area.
    counts = Counter(box.label.casefold() for frame in truth for box in frame if not box.crowd)
    per_class = {
        name: ClassMetrics(
            boxes=counts[name.casefold()], map=column.mean(), map50=column[_IOU_50], map75=column[_IOU_75]
        )
        for name, column in zip(names, precision.T, strict=True)
    }
    return Metrics(
        map=precision.mean(), map50=precision[_IOU_50].mean(), map75=precision[_IOU_75].mean(), per_class=per_class
    )
