"""Square training crops at about the scale that the model is served at.

Most of a traffic frame is sky and verge, so crops that seek out vehicles teach more in a step than whole frames do.
"""

import functools
import math
from collections.abc import Callable

import numpy as np
from PIL import Image
from torch.utils.data import get_worker_info

from relens.data.labels import Labels
from relens.data.pictures import Picture
from relens.data.snapshot import Snapshot
from relens.inference.preprocessing import PADDING

_CACHE_BYTES = 1 << 30
_SHARE_ON_A_VEHICLE = 0.7
_LEAST_VISIBLE = 0.3  # A box with less of its area in the crop is neither an object nor background.


class Crops:
    """Draws crops of side `side` from frames scaled to `long_side`, zoomed by up to `zoom` either way."""

    def __init__(self, snapshot: Snapshot, labels: list[Labels], long_side: int, side: int, zoom: float) -> None:
        self._labels, self._side, self._zoom = labels, side, zoom
        self._snapshot, self._long_side = snapshot, long_side
        scores = np.concatenate([frame.scores for frame in labels])
        self._boxes = [(index, box) for index, frame in enumerate(labels) for box in range(len(frame.xyxy))]
        self.labelled = bool(scores.any())
        # A class that is a hundred times rarer is sought a tenth as often.
        self._odds = np.cumsum(scores @ np.maximum(scores.sum(0), 1) ** -0.5, dtype=np.float64)

    @functools.cached_property
    def _picture(self) -> Callable[[int], Picture]:
        """Decodes and scales a frame once, as far as the cache goes. A loader's workers divide its size among them."""
        worker = get_worker_info()
        frames = _CACHE_BYTES // (3 * self._long_side**2 * (worker.num_workers if worker else 1))
        return functools.lru_cache(frames)(functools.partial(self._snapshot.picture, long_side=self._long_side))

    def draw(self, random: np.random.Generator) -> tuple[np.ndarray, Labels]:
        """A crop as [side, side, 3] bytes, with its boxes."""
        index, box = int(random.integers(len(self._labels))), None
        if self.labelled and random.random() < _SHARE_ON_A_VEHICLE:
            index, box = self._boxes[np.searchsorted(self._odds, random.random() * self._odds[-1], side="right")]
        picture, labels = self._picture(index), self._labels[index]
        xyxy, size = labels.xyxy * picture.scale_xyxy, np.array(picture.image.size)

        zoom = self._zoom ** random.uniform(-1, 1) * 1.15 ** random.uniform(-1, 1, size=2)
        window = np.minimum(self._side / zoom, size)
        if box is None:
            centre = random.random(2) * size
        else:
            centre = (xyxy[box, :2] + xyxy[box, 2:]) / 2 + random.uniform(-0.4, 0.4, size=2) * window
        corner = np.clip(centre - window / 2, 0, size - window)
        width, height = (min(self._side, math.ceil(length)) for length in window * zoom)
        region = (*corner, *np.minimum(corner + window, size))
        pixels = np.full((self._side, self._side, 3), PADDING, dtype=np.uint8)
        crop = picture.image.resize((width, height), Image.Resampling.BILINEAR, box=region)

        whole = (xyxy - np.tile(corner, 2)) * np.tile((width, height) / window, 2)
        if random.random() < 0.5:
            crop = crop.transpose(Image.Transpose.FLIP_LEFT_RIGHT)
            whole[:, [0, 2]] = width - whole[:, [2, 0]]
        pixels[:height, :width] = np.asarray(crop)
        xyxy = whole.clip(0, (width, height, width, height))
        kept = (xyxy[:, 2:] - xyxy[:, :2]).min(axis=1) >= 2
        visible = _area(xyxy) >= _LEAST_VISIBLE * _area(whole)
        return pixels, Labels(xyxy[kept], (labels.scores * visible[:, None])[kept])


def _area(xyxy: np.ndarray) -> np.ndarray:
    return (xyxy[:, 2:] - xyxy[:, :2]).prod(axis=1)
