"""COCO's mean average precision, and a classifier's accuracy."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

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


class Found(NamedTuple):
    """Detections in columns, since there can be millions."""

    frames: np.ndarray
    xywh: np.ndarray
    scores: np.ndarray
    labels: np.ndarray
    """Indices into `classes`."""
    classes: list[str]

    @classmethod
    def of(cls, detections: Sequence[Sequence[Box]]) -> "Found":
        boxes, classes = [box for frame in detections for box in frame], dict[str, int]()
        xyxy = np.array([box.xyxy for box in boxes], dtype=float).reshape(-1, 4)
        return cls(
            np.repeat(np.arange(len(detections)), [len(frame) for frame in detections]),
            np.hstack([xyxy[:, :2], (xyxy[:, 2:] - xyxy[:, :2]).round(8)]),
            np.array([box.score for box in boxes], dtype=float),
            np.array([classes.setdefault(box.label, len(classes)) for box in boxes], dtype=int),
            list(classes),
        )


def coco_evaluation(
    truth: Sequence[Sequence[Box]], detections: Sequence[Sequence[Box]] | Found
) -> tuple[hotcoco.COCOeval, list[str]]:
    """An evaluation that has not run, and the classes that have true boxes. Names match whatever their case."""
    names = {box.label.casefold(): box.label for frame in truth for box in frame if not box.crowd}
    if not names:
        raise InputError("The truth has no boxes, so mAP is undefined.")
    ids = {name: number for number, name in enumerate(sorted(names), start=1)}
    entries = [
        Entry("", Path(), tuple(box._replace(label=name) for box in frame if (name := box.label.casefold()) in ids))
        for frame in truth
    ]
    true = hotcoco.COCO(coco_document(entries, ids))
    found = detections if isinstance(detections, Found) else Found.of(detections)
    categories = np.array([ids.get(name.casefold(), 0) for name in found.classes])[found.labels]
    rows = np.column_stack([found.frames + 1, found.xywh, found.scores, categories])[categories > 0]
    evaluation = hotcoco.COCOeval(true, true.load_res(rows), "bbox")
    evaluation.params.area_rng, evaluation.params.max_dets = evaluation.params.area_rng[:1], [100]
    return evaluation, [names[name] for name in ids]


def measure(truth: Sequence[Sequence[Box]], detections: Sequence[Sequence[Box]] | Found) -> Metrics:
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
