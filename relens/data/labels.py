"""Boxes to train on, whether people drew them or a model did."""

import io
from typing import NamedTuple

import numpy as np

from relens.data.snapshot import Snapshot


class Labels(NamedTuple):
    """One frame's boxes, in its own pixels."""

    xyxy: np.ndarray  # [boxes, 4]
    scores: np.ndarray  # [boxes, classes]: each class's share. All zero for a crowd or a doubtful box.


def true_labels(snapshot: Snapshot, classes: list[str] | None = None) -> list[Labels]:
    """The snapshot's own boxes. Footage has none, and no classes unless they are given."""
    classes = classes or snapshot.classes
    return [
        Labels(
            np.array([box.xyxy for box in frame.boxes], dtype=np.float32).reshape(-1, 4),
            np.array(
                [[name == box.label and not box.crowd for name in classes] for box in frame.boxes],
                dtype=np.float32,
            ).reshape(len(frame.boxes), len(classes)),
        )
        for frame in snapshot.frames
    ]


def dump_labels(labels: list[Labels]) -> bytes:
    data = io.BytesIO()
    np.save(data, [len(frame.xyxy) for frame in labels])
    np.save(data, np.concatenate([np.hstack(frame) for frame in labels]).astype(np.float32))
    return data.getvalue()


def load_labels(data: bytes) -> list[Labels]:
    stream = io.BytesIO(data)
    counts, rows = np.load(stream), np.load(stream)
    return [Labels(frame[:, :4], frame[:, 4:]) for frame in np.split(rows, counts.cumsum()[:-1])]


def sure_labels(labels: Labels, min_score: float) -> Labels:
    sure = labels.scores.max(axis=1, initial=0) >= min_score
    return Labels(labels.xyxy[sure], labels.scores[sure])


def whole_image_labels(snapshot: Snapshot, scores: np.ndarray) -> list[Labels]:
    """A box around each image, with its row of `scores` [images, classes]."""
    return [
        Labels(np.array([[0, 0, frame.width, frame.height]], dtype=np.float32), row[None])
        for frame, row in zip(snapshot.frames, scores, strict=True)
    ]
