"""What kinds of mistake a model makes at its stored thresholds."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from relens.data.records import Box
from relens.inference.suppression import pairwise_iou

KINDS = "right", "wrong class", "poor location", "duplicate", "background", "missed"
_FOUND, _NEAR = 0.5, 0.1  # IoU


class Mistakes(NamedTuple):
    confusion: np.ndarray
    """[true, predicted]. The last row and column stand for no vehicle."""
    counts: dict[str, int]


def mistakes(truth: Sequence[Sequence[Box]], served: Sequence[Sequence[Box]], classes: list[str]) -> Mistakes:
    """Each frame's served boxes come best first. One whose centre is in a crowd counts for nothing."""
    confusion, counts = np.zeros((len(classes) + 1,) * 2, dtype=int), dict.fromkeys(KINDS, 0)
    number = {name: index for index, name in enumerate(classes)}
    for boxes, found in zip(truth, served, strict=True):
        true, found = [box for box in boxes if not box.crowd], [box for box in found if box.label in number]
        overlaps, free = pairwise_iou(_xyxy(found), _xyxy(true)), np.ones(len(true), dtype=bool)
        for box, overlap in zip(found, overlaps, strict=True):
            if (overlap * free).max(initial=0) >= _FOUND:
                match = int((overlap * free).argmax())
                free[match] = False
                confusion[number[true[match].label], number[box.label]] += 1
                counts["right" if true[match].label == box.label else "wrong class"] += 1
            elif not any(crowd.crowd and _holds_centre(crowd, box) for crowd in boxes):
                best = overlap.max(initial=0)
                confusion[-1, number[box.label]] += 1
                counts["duplicate" if best >= _FOUND else "poor location" if best >= _NEAR else "background"] += 1
        for index in np.flatnonzero(free):
            confusion[number[true[index].label], -1] += 1
            counts["missed"] += 1
    return Mistakes(confusion, counts)


def _xyxy(boxes: Sequence[Box]) -> np.ndarray:
    return np.array([box.xyxy for box in boxes]).reshape(-1, 4)


def _holds_centre(crowd: Box, box: Box) -> bool:
    return all(crowd.xyxy[axis] <= (box.xyxy[axis] + box.xyxy[axis + 2]) / 2 <= crowd.xyxy[axis + 2] for axis in (0, 1))
