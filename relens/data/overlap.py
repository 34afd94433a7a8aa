"""Recognising a frame again after it has been re-encoded or resized."""

import numpy as np
from PIL import Image

THUMBNAIL_SOURCE = 256
"""Frames are decoded at this size for their thumbnails."""
_SIDE = 32
_TOLERANCE = 5  # Grey levels. Re-encoding moves a cell's mean by less; a vehicle that moves changes it by more.


class KnownFrames:
    """A set of frames, compared cell by cell.

    A perceptual hash would not do: it calls all of a fixed camera's frames the same.
    """

    def __init__(self, thumbnails: bytes = b"") -> None:
        self.thumbnails = bytearray(thumbnails)

    def add(self, image: Image.Image) -> None:
        self.thumbnails += _thumbnail(image)

    def __contains__(self, image: Image.Image) -> bool:
        if not self.thumbnails:
            return False
        known = np.frombuffer(self.thumbnails, np.uint8).reshape(-1, _SIDE * _SIDE)
        cells = np.frombuffer(_thumbnail(image), np.uint8).astype(np.int16)
        near = known[np.abs(known[:, ::17] - cells[::17]).max(axis=1) <= _TOLERANCE]  # A cheap first pass.
        return bool((np.abs(near - cells).max(axis=1) <= _TOLERANCE).any())


def _thumbnail(image: Image.Image) -> bytes:
    return image.convert("L").resize((_SIDE, _SIDE), Image.Resampling.BILINEAR).tobytes()
