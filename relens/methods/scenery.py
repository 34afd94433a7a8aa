"""Parts of a fixed view that a model takes for vehicles. Training on its labels would make it sure of them."""

import numpy as np

from relens.data.labels import Labels, sure_labels
from relens.data.snapshot import Snapshot
from relens.inference.suppression import pairwise_iou

_LEAST_FRAMES, _MOST_FRAMES = 20, 100
_SAME_PLACE = 0.6  # IoU
_UNSURE = 0.2, 0.5  # A parked vehicle stays in its place too, but the model is surer of it.
_GREY_SIDE = 256
_LIKE_THE_BACKGROUND = 0.8
_SCENERY_BELOW, _PARKED_FROM = 0.5, 0.9  # Shares of the frames.


def without_scenery(labels: list[Labels]) -> list[Labels]:
    """Drops each box whose place holds an unsure one in more than half of the frames."""
    if len(labels) < _LEAST_FRAMES:
        return labels
    sample = [sure_labels(frame, _UNSURE[0]) for frame in labels[:: -(-len(labels) // _MOST_FRAMES)]]
    xyxy = np.concatenate([frame.xyxy[frame.scores.max(axis=1) < _UNSURE[1]] for frame in sample])
    frames = sum(
        (pairwise_iou(xyxy, frame.xyxy) >= _SAME_PLACE) @ (frame.scores.max(axis=1) < _UNSURE[1]) for frame in sample
    )
    scenery = xyxy[np.asarray(frames) > len(sample) / 2]
    kept = [(pairwise_iou(frame.xyxy, scenery) < _SAME_PLACE).all(axis=1) for frame in labels]
    return [Labels(frame.xyxy[rows], frame.scores[rows]) for frame, rows in zip(labels, kept, strict=True)]


def settle_still_boxes(labels: list[Labels], footage: Snapshot) -> list[Labels]:
    """A box with the pixels of the median frame shows one thing in most frames, so all of them vote on it.

    It is dropped as scenery if few have a label there, kept as a parked vehicle if nearly all do, and else in doubt.
    """
    if len(labels) < _LEAST_FRAMES:
        return labels
    sample = footage.spread(_MOST_FRAMES)
    background = np.median([_grey(footage, index) for index in sample], axis=0)
    places = [
        (one.xyxy / ([frame.width, frame.height] * 2) * _GREY_SIDE).clip(0, _GREY_SIDE)
        for frame, one in zip(footage.frames, labels, strict=True)
    ]
    voters = [places[index][labels[index].scores.any(axis=1)] for index in sample]
    settled = []
    for index, (xyxy, scores) in enumerate(labels):
        grey, votes = _grey(footage, index), np.ones(len(xyxy))
        still = np.flatnonzero([_likeness(grey, background, place) >= _LIKE_THE_BACKGROUND for place in places[index]])
        if len(still):
            overlaps = (pairwise_iou(places[index][still], boxes) for boxes in voters)
            votes[still] = np.mean([(one >= _SAME_PLACE).any(axis=1) for one in overlaps], axis=0)
        kept = votes >= _SCENERY_BELOW
        settled.append(Labels(xyxy[kept], (scores * (votes >= _PARKED_FROM)[:, None])[kept]))
    return settled


def _grey(footage: Snapshot, index: int) -> np.ndarray:
    return np.asarray(footage.picture(index, _GREY_SIDE).image.convert("L").resize((_GREY_SIDE, _GREY_SIDE)))


def _likeness(grey: np.ndarray, background: np.ndarray, place: np.ndarray) -> float:
    """The correlation of the two inside a box, which a change of light leaves as it is."""
    left, top, right, bottom = place.astype(int).clip(max=_GREY_SIDE - 1)
    one, other = (image[top : bottom + 1, left : right + 1] for image in (grey, background))
    one, other = one - one.mean(), other - other.mean()
    return float((one * other).sum() / max(np.sqrt((one**2).sum() * (other**2).sum()), 1e-6))
