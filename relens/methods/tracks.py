"""Following boxes from frame to frame, so that each view of a vehicle has a say in the others."""

import itertools
from collections.abc import Sequence

import numpy as np

from relens.data.labels import Labels
from relens.data.records import Frame
from relens.inference.suppression import pairwise_iou

_SAME_VEHICLE = 0.3  # IoU
_NEXT_SECONDS = 0.5
_CLASS_SAY, _SCORE_SAY = 0.7, 0.5  # The track's share in a box's class, and in how sure it is.


def along_tracks(frames: Sequence[Frame], votes: Sequence[Labels]) -> list[Labels]:
    """A weak box in a strong track is lifted, a strong one that flickers is lowered, and the class is put to a vote."""
    tracks, scores = _tracks(frames, votes), np.concatenate([frame.scores for frame in votes])
    strength = scores.sum(axis=1, keepdims=True)
    classes = np.zeros_like(scores)
    np.add.at(classes, tracks, scores * strength)
    shares = _CLASS_SAY * classes[tracks] / classes[tracks].sum(1, keepdims=True) + (1 - _CLASS_SAY) * scores / strength
    usual = np.bincount(tracks, strength[:, 0])[tracks] / np.bincount(tracks)[tracks]
    smoothed = shares * (_SCORE_SAY * usual[:, None] + (1 - _SCORE_SAY) * strength)
    parts = np.split(smoothed, np.cumsum([len(frame.xyxy) for frame in votes])[:-1])
    return [Labels(frame.xyxy, part) for frame, part in zip(votes, parts, strict=True)]


def _tracks(frames: Sequence[Frame], votes: Sequence[Labels]) -> np.ndarray:
    """For each box of all the frames, the index of its track's first box."""
    starts = [0, *itertools.accumulate(len(frame.xyxy) for frame in votes)]
    tracks = np.arange(starts[-1])
    for index in range(1, len(frames)):
        if _follows(frames[index], frames[index - 1]):
            now, before = votes[index], votes[index - 1]
            overlap = pairwise_iou(now.xyxy, before.xyxy)
            fit = overlap * (overlap >= _SAME_VEHICLE) * np.sqrt(np.outer(now.scores.sum(1), before.scores.sum(1)))
            while fit.any():
                box, earlier = np.unravel_index(fit.argmax(), fit.shape)
                tracks[starts[index] + box] = tracks[starts[index - 1] + earlier]
                fit[box] = fit[:, earlier] = 0
    return tracks


def _follows(frame: Frame, before: Frame) -> bool:
    if frame.seconds is None or before.seconds is None:
        return frame.clip == before.clip and frame.position == before.position + 1
    return frame.clip == before.clip and 0 < frame.seconds - before.seconds <= _NEXT_SECONDS
