"""Labels for the footage from two opinions: the pretrained labeller's and the source model's."""

from collections.abc import Sequence

import numpy as np

from relens.data.labels import Labels, sure_labels
from relens.inference.suppression import pairwise_iou, suppress
from relens.methods.scenery import without_scenery

_LABELLER_SHARE = 0.65
_SAME_VEHICLE = 0.55  # IoU
_LEAST_LABELLED, _LEAST_DOUBTFUL = 0.4, 0.2  # A vote between these makes a box neither an object nor background.
_SURE, _LEAST_MATCHES, _LEAST_PRECISION = 0.7, 5, 0.4
_LIKELY, _LEAST_AGREEMENT = 0.3, 0.25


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

    return _decided(Labels(boxes, theirs + ours))


def fill_in(fused: list[Labels], source: list[Labels]) -> list[Labels]:
    """Adds the source model's boxes that no label covers, at their own scores, in the classes that it is trusted with.

    Its share of the vote is too small to make a label, so all that the labeller misses would be taught as background.
    """
    trusted, filled = _trusted(fused, source), []
    for labels, found in zip(fused, without_scenery(source), strict=True):
        xyxy, scores = sure_labels(found, _LEAST_DOUBTFUL)
        missed = (pairwise_iou(xyxy, labels.xyxy[labels.scores.any(axis=1)]) < _SAME_VEHICLE).all(axis=1)
        missed &= trusted[scores.argmax(axis=1)]
        added = _decided(_distinct(Labels(xyxy[missed], scores[missed])))
        filled.append(Labels(*map(np.concatenate, zip(labels, added, strict=True))))
    return filled


def _trusted(fused: list[Labels], source: list[Labels]) -> np.ndarray:
    """For each class, whether the source model's likely boxes are often labelled as that class."""
    agreed, boxes = np.zeros((2, fused[0].scores.shape[1]))
    for labels, found in zip(fused, source, strict=True):
        xyxy, scores = sure_labels(found, _LIKELY)
        classes = scores.argmax(axis=1)
        same = (pairwise_iou(xyxy, labels.xyxy) >= _SAME_VEHICLE) & (labels.scores.T[classes] >= 0.5)
        np.add.at(agreed, classes, same.any(axis=1))
        np.add.at(boxes, classes, 1)
    return (agreed >= _LEAST_MATCHES) & (agreed >= _LEAST_AGREEMENT * boxes)


def _decided(votes: Labels) -> Labels:
    xyxy, scores = sure_labels(votes, _LEAST_DOUBTFUL)
    shares = scores**2 / (scores**2).sum(1, keepdims=True)
    return Labels(xyxy, shares * (scores.max(1, keepdims=True) >= _LEAST_LABELLED))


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
