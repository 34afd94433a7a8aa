"""Parts of a fixed view that a model half takes for vehicles. Its own labels would make it sure of them."""

import numpy as np

from relens.data.labels import Labels, sure_labels
from relens.inference.suppression import pairwise_iou

_LEAST_FRAMES, _MOST_FRAMES = 20, 100
_SAME_PLACE = 0.6  # IoU
_UNSURE = 0.2, 0.5  # A parked vehicle stays in its place too, but the model is surer of it.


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
