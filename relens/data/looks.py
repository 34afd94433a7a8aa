"""How a view looks, in a few numbers that passing vehicles hardly change. They say when the light or the view has."""

import numpy as np
from PIL import Image

LOOK_SOURCE = 128
"""Frames need be no larger than this."""
ALIKE = 6.0
"""Looks of one view in one light are nearer than this, and its day and its night are farther."""
_CELLS, _CELL = 4, 12


def look_of(image: Image.Image) -> np.ndarray:
    """The median brightness and colour, and the mean contrast, in each cell of a 4×4 grid, as bytes."""
    small = image.reduce(max(1, min(image.size) // (_CELLS * _CELL))).resize(
        (_CELLS * _CELL,) * 2, Image.Resampling.BOX
    )
    cells = np.asarray(small.convert("YCbCr")).reshape(_CELLS, _CELL, _CELLS, _CELL, 3).transpose(0, 2, 4, 1, 3)
    cells = cells.reshape(_CELLS**2, 3, _CELL**2)
    middle = np.sort(cells, kind="stable")[..., _CELL**2 // 2]
    contrast = np.abs(cells[:, 0] - middle[:, :1].astype(np.int16)).mean(axis=1)
    return np.append(middle, contrast.astype(np.uint8))


def distances(looks: np.ndarray, others: np.ndarray) -> np.ndarray:
    """[N, D] and [M, D] to [N, M], in grey levels."""
    return np.abs(looks[:, None].astype(np.int16) - others).mean(axis=2)


def most_unlike(looks: np.ndarray, count: int, known: np.ndarray | None = None) -> list[int]:
    """The indices of `count` looks, each the farthest from those before it and from the `known`."""
    nearest = np.full(len(looks), np.inf) if known is None else distances(looks, known).min(axis=1)
    chosen = []
    for _ in range(min(count, len(looks))):
        chosen.append(int(nearest.argmax()))
        nearest = np.minimum(nearest, distances(looks, looks[chosen[-1:]])[:, 0])
        nearest[chosen[-1]] = -1
    return chosen
