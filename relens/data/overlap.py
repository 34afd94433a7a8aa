"""Recognising a frame again after it has been re-encoded or resized."""

import numpy as np
from PIL import Image

_SIDE = 32
_TOLERANCE = 5  # Grey levels. Re-encoding moves a cell's mean by less; a vehicle that moves changes it by more.


class KnownFrames:
    """A set of frames, compared cell by cell.

    A perceptual hash would not do: it calls all of a fixed camera's frames the same.
    """

    def __init__(self, thumbnails: list[np.ndarray]) -> None:
        self._cells = np.array(thumbnails, dtype=np.int16).reshape(-1, _SIDE * _SIDE)

    def __contains__(self, image: Image.Image) -> bool:
        if not len(self._cells):
            return False
        cells = thumbnail(image)
        near = self._cells[np.abs(self._cells[:, ::17] - cells[::17]).max(axis=1) <= _TOLERANCE]  # A cheap first pass.
        return bool((np.abs(near - cells).max(axis=1) <= _TOLERANCE).any())


def thumbnail(image: Image.Image) -> np.ndarray:
    return np.asarray(image.convert("L").resize((_SIDE, _SIDE), Image.Resampling.BILINEAR), dtype=np.int16).ravel()
