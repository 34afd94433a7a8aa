"""Each class's serving threshold, from the labels that were made for the footage."""

import numpy as np

from relens.data.labels import Labels
from relens.data.snapshot import Snapshot
from relens.evaluation.holdout import detect_all
from relens.evaluation.matches import ClassMatches, match_boxes
from relens.evaluation.reference import reference_boxes
from relens.inference.runtime import ExportedModel

_FRAMES, _LEAST_BOXES = 60, 15


def fitted_thresholds(model: ExportedModel, footage: Snapshot, labels: list[Labels]) -> list[float]:
    """The scores at which the model agrees best with the labels. A class with too few keeps the model's own."""
    card, sample = model.card, footage.spread(_FRAMES)
    boxes = reference_boxes(footage, labels, card.classes, card.ignore)
    truth = [[box for box in boxes[index] if not box.crowd] for index in sample]
    if not any(truth):
        return card.thresholds
    matches = match_boxes(truth, detect_all(model, footage, sample, "Choosing thresholds")).classes
    return [
        best_threshold(matches.get(name)) or usual for name, usual in zip(card.classes, card.thresholds, strict=True)
    ]


def best_threshold(matches: ClassMatches | None) -> float | None:
    """The score with the highest F1."""
    if matches is None or sum(matches.truths) < _LEAST_BOXES or not any(matches.hits):
        return None
    f1 = np.cumsum(matches.hits) / (np.arange(1, len(matches.hits) + 1) + sum(matches.truths))
    return matches.scores[f1.argmax()]
