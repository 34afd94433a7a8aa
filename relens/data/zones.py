"""Parts of a camera's view to leave out. Each is a polygon, in shares of the frame's width and height."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from PIL import ImageDraw

from relens.data.pictures import Picture

Zones = Sequence[Sequence[tuple[float, float]]]


def in_zones(xyxy: np.ndarray, width: int, height: int, zones: Zones) -> np.ndarray:
    """Which of the boxes [N, 4], in the pixels of a frame of this size, have their centre in a zone."""
    x, y = ((xyxy[:, :2] + xyxy[:, 2:]) / [2 * width, 2 * height]).T[:, :, None]
    inside = np.zeros(len(xyxy), dtype=bool)
    for zone in zones:  # A ray to the right from a point inside crosses an odd number of edges.
        (x1, y1), (x2, y2) = np.transpose(zone), np.roll(zone, 1, axis=0).T
        crosses = ((y1 > y) != (y2 > y)) & (((x2 - x1) * (y - y1) > (x - x1) * (y2 - y1)) == (y2 > y1))
        inside |= crosses.sum(axis=1) % 2 == 1
    return inside


def painted_out(picture: Picture, zones: Zones, grey: int) -> Picture:
    image = picture.image.copy()
    for zone in zones:
        ImageDraw.Draw(image).polygon([(x * image.width, y * image.height) for x, y in zone], fill=(grey,) * 3)
    return replace(picture, image=image)
