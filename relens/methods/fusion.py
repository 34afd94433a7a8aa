"""Labels for the footage from two opinions: the pretrained labeller's and the source model's."""

from collections.abc import Sequence

import numpy as np

from relens.data.labels import Labels, sure_labels
from relens.inference.suppression import pairwise_iou, suppress

_LABELLER_SHARE = 0.65
_SAME_VEHICLE = 0.55  # IoU
_LEAST_LABELLED, _LEAST_DOUBTFUL = 0.4, 0.2  # A vote between these makes a box neither an object nor background.
_SURE, _LEAST_MATCHES, _LEAST_PRECISION = 0.7, 5, 0.4


def match_classes(theirs: list[str], ours: list[str], found: list[Labels], truth: list[Labels]) -> np.ndarray:
    """[theirs, ours]: 1 where a class of the labeller's means one of the user's.

    Equal names match. Any other matches the class that its sure boxes land on in the labelled source, if they often
    do. So "motorcycle" finds "motorbike", and "car", "bus" and "truck" all find "vehicle".
    """
    hits, boxes = np.zeros((len(theirs), len(ours))), np.zeros(len(theirs))
    for labels, true in zip(found, truth, strict=True):
        xyxy, scores = _distinct(sure_labels(labels, _SURE))
        np.add.at(boxes, scores.argmax(1), 1)
        if len(true.xyxy):
            overlap = pairwise_iou(xyxy, true.xyxy)
            np.add.at(hits, scores.argmax(1), true.scores[overlap.argmax(1)] * (overlap.max(1, keepdims=True) >= 0.5))
    often = (hits >= _LEAST_MATCHES) & (hits >= _LEAST_PRECISION * boxes[:, None])
    by_overlap = often & (hits.argmax(1, keepdims=True) == np.arange(len(ours)))
    by_name = np.array([[one.casefold() == other.casefold() for other in ours] for one in theirs])
    return np.where(by_name.any(1, keepdims=True), by_name, by_overlap).astype(np.float32)


def fuse(labeller: Labels, source: Labels, matches: np.ndarray, overconfident: bool = True) -> Labels:
    """One frame's boxes, with class shares that sum to 1, or to 0 if in doubt. `matches` is from `match_classes`."""
    # DETR is overconfident, and squaring its scores brings them nearer to how often it is right.
    scores = labeller.scores @ matches
    scores = scores * scores.sum(1, keepdims=True) if overconfident else scores
    labeller = _distinct(sure_labels(Labels(labeller.xyxy, scores), 0.02))
    xyxy = np.concatenate([labeller.xyxy, source.xyxy])
    if not len(xyxy):
        return source
    count, known = len(labeller.xyxy), matches.any(axis=0)
    votes = np.concatenate([labeller.scores * _LABELLER_SHARE, source.scores * np.where(known, 1 - _LABELLER_SHARE, 1)])
    boxes, members = _vehicles(xyxy, votes.max(axis=1))
    theirs, ours = members[:, :count] @ votes[:count], members[:, count:] @ votes[count:]

    # The labeller calls a van a car only because it has no word for it, so there the source model decides.
    belief = members[:, count:] @ source.scores
    foreign = belief * ~known / np.maximum(belief.sum(1, keepdims=True), 1e-6)
    theirs = theirs * (1 - foreign.sum(1, keepdims=True)) + theirs.sum(1, keepdims=True) * foreign

    boxes, scores = sure_labels(Labels(boxes, theirs + ours), _LEAST_DOUBTFUL)
    shares = scores**2 / (scores**2).sum(1, keepdims=True)
    return Labels(boxes, shares * (scores.max(1, keepdims=True) >= _LEAST_LABELLED))


def average(views: Sequence[Labels]) -> Labels:
    """One frame's boxes, with their mean scores over several views of it."""
    xyxy, scores = (np.concatenate(parts) for parts in zip(*views, strict=True))
    if not len(xyxy):
        return views[0]
    boxes, members = _vehicles(xyxy, scores.max(axis=1))
    return Labels(boxes, (members @ scores / len(views)).clip(max=1))


def _vehicles(xyxy: np.ndarray, strength: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The weighted mean of each group of overlapping boxes, and which boxes are in which group [groups, boxes]."""
    leaders = suppress(xyxy, strength, np.zeros(len(xyxy)))
    close = pairwise_iou(xyxy[leaders], xyxy) >= _SAME_VEHICLE
    members = close & (close.argmax(axis=0) == np.arange(len(leaders))[:, None])
    weights = members * strength
    return weights @ xyxy / np.maximum(weights.sum(1, keepdims=True), 1e-9), members


def _distinct(labels: Labels) -> Labels:
    kept = suppress(labels.xyxy, labels.scores.sum(axis=1), np.zeros(len(labels.xyxy)))
    return Labels(labels.xyxy[kept], labels.scores[kept])
