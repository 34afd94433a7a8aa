"""Non-maximum suppression in NumPy."""

import numpy as np

from relens.data.records import Box

MAX_DETECTIONS = 300
_MAX_CANDIDATES, _AT_ONCE = 3000, 128
_MAX_OVERLAP = 0.55


def pairwise_iou(a_xyxy: np.ndarray, b_xyxy: np.ndarray) -> np.ndarray:
    """[N, 4] and [M, 4] to [N, M]."""
    (a_left, a_top, a_right, a_bottom), (b_left, b_top, b_right, b_bottom) = a_xyxy.T[:, :, None], b_xyxy.T
    width = np.maximum(np.minimum(a_right, b_right) - np.maximum(a_left, b_left), 0)
    shared = width * np.maximum(np.minimum(a_bottom, b_bottom) - np.maximum(a_top, b_top), 0)
    areas = (a_right - a_left) * (a_bottom - a_top) + (b_right - b_left) * (b_bottom - b_top)
    return shared / np.maximum(areas - shared, 1e-9)


def suppress(xyxy: np.ndarray, scores: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """The indices, best first, of the boxes that no better box of their class overlaps."""

    def overlapping(some: np.ndarray, others: np.ndarray) -> np.ndarray:
        return (labels[some, None] == labels[others]) & (pairwise_iou(xyxy[some], xyxy[others]) > _MAX_OVERLAP)

    order = np.argsort(-scores, kind="stable")[:_MAX_CANDIDATES]
    kept: list[int] = []
    for start in range(0, len(order), _AT_ONCE):
        block = order[start : start + _AT_ONCE]
        block = block[~overlapping(np.array(kept, dtype=int), block).any(axis=0)]
        beaten = np.zeros(len(block), dtype=bool)
        for place, row in enumerate(overlapping(block, block)):
            if not beaten[place]:
                kept.append(block[place])
                beaten |= row
        if len(kept) >= MAX_DETECTIONS:
            break
    return np.array(kept[:MAX_DETECTIONS], dtype=int)


def best_of_each_class(
    xyxy: np.ndarray, scores: np.ndarray, classes: list[str], min_score: float | list[float]
) -> tuple[Box, ...]:
    """From boxes [N, 4] and their scores [N, classes], those that have an area and survive suppression, best first."""
    positions, labels = np.nonzero((scores >= min_score) & (xyxy[:, 2:] > xyxy[:, :2]).all(axis=1, keepdims=True))
    xyxy, scores = xyxy[positions], scores[positions, labels]
    kept = suppress(xyxy, scores, labels)
    return tuple(
        Box(tuple(box), classes[label], score=round(score, 6))
        for box, label, score in zip(xyxy[kept].tolist(), labels[kept], scores[kept].tolist(), strict=True)
    )
