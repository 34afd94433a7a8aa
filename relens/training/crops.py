"""Square training crops at about the scale that the model is served at.

Most of a traffic frame is sky and verge, so crops that seek out vehicles teach more in a step than whole frames do.
"""

import functools
import itertools
from collections.abc import Callable

import numpy as np
from PIL import Image
from torch.utils.data import get_worker_info

from relens.data.labels import Labels
from relens.data.pictures import Picture
from relens.data.snapshot import Snapshot
from relens.data.zones import Zones, in_zones, painted_out
from relens.inference.preprocessing import PADDING

_CACHE_BYTES = 1 << 30
_SHARE_ON_A_VEHICLE = 0.7
_LEAST_VISIBLE = 0.3  # A box with less of its area in the crop is neither an object nor background.


class Crops:
    """Draws crops of side `side` from frames scaled to `long_side`, zoomed by up to `zoom` either way.

    The share `mosaic` of them are four smaller crops, from any frames, that meet at a random point. The `zones`
    are painted out of every frame, and their boxes dropped.
    """

    def __init__(
        self,
        snapshot: Snapshot,
        labels: list[Labels],
        long_side: int,
        side: int,
        zoom: float,
        mosaic: float = 0,
        zones: Zones = (),
    ) -> None:
        if zones:
            inside = (
                in_zones(one.xyxy, it.width, it.height, zones) for one, it in zip(labels, snapshot.frames, strict=True)
            )
            labels = [Labels(one.xyxy[~gone], one.scores[~gone]) for one, gone in zip(labels, inside, strict=True)]
        self._labels, self._side, self._zoom, self._mosaic = labels, side, zoom, mosaic
        self._snapshot, self._long_side, self._zones = snapshot, long_side, zones
        snapshot.open_all()
        scores = np.concatenate([frame.scores for frame in labels])
        self._boxes = [(index, box) for index, frame in enumerate(labels) for box in range(len(frame.xyxy))]
        self._has_boxes = bool(scores.any())
        # A class that is a hundred times rarer is sought a tenth as often.
        self._odds = np.cumsum(scores @ np.maximum(scores.sum(0), 1) ** -0.5, dtype=np.float64)

    @functools.cached_property
    def _picture(self) -> Callable[[int], Picture]:
        """Decodes and scales a frame once, as far as the cache goes. A loader's workers divide its size among them."""
        worker = get_worker_info()
        frames = _CACHE_BYTES // (3 * self._long_side**2 * (worker.num_workers if worker else 1))
        return functools.lru_cache(frames)(self._decoded)

    def _decoded(self, index: int) -> Picture:
        picture = self._snapshot.picture(index, self._long_side)
        return painted_out(picture, self._zones, PADDING) if self._zones else picture

    def draw(self, random: np.random.Generator) -> tuple[np.ndarray, Labels]:
        """A crop as [side, side, 3] bytes, with its boxes."""
        side = self._side
        pixels = np.full((side, side, 3), PADDING, dtype=np.uint8)
        if not self._mosaic or random.random() >= self._mosaic:
            return pixels, self._fill(pixels, random)
        x, y = random.integers(side // 4, side - side // 4, size=2)
        xyxy, scores = [], []
        for (left, right), (top, bottom) in itertools.product([(0, x), (x, side)], [(0, y), (y, side)]):
            labels = self._fill(pixels[top:bottom, left:right], random)
            xyxy.append(labels.xyxy + np.array([left, top] * 2))
            scores.append(labels.scores)
        return pixels, Labels(np.concatenate(xyxy), np.concatenate(scores))

    def _fill(self, pixels: np.ndarray, random: np.random.Generator) -> Labels:
        """Paint a part of a frame into `pixels`, and return its boxes there."""
        room = np.array(pixels.shape[1::-1])
        index, box = int(random.integers(len(self._labels))), None
        if self._has_boxes and random.random() < _SHARE_ON_A_VEHICLE:
            index, box = self._boxes[np.searchsorted(self._odds, random.random() * self._odds[-1], side="right")]
        picture, labels = self._picture(index), self._labels[index]
        xyxy, size = labels.xyxy * picture.scale_xyxy, np.array(picture.image.size)

        zoom = self._zoom ** random.uniform(-1, 1) * 1.15 ** random.uniform(-1, 1, size=2)
        window = np.minimum(room / zoom, size)
        if box is None:
            centre = random.random(2) * size
        else:
            centre = (xyxy[box, :2] + xyxy[box, 2:]) / 2 + random.uniform(-0.4, 0.4, size=2) * window
        corner = np.clip(centre - window / 2, 0, size - window)
        width, height = np.minimum(room, np.ceil(window * zoom)).astype(int).tolist()
        region = (*corner, *np.minimum(corner + window, size))
        crop = picture.image.resize((width, height), Image.Resampling.BILINEAR, box=region)

        whole = (xyxy - np.tile(corner, 2)) * np.tile((width, height) / window, 2)
        if random.random() < 0.5:
            crop = crop.transpose(Image.Transpose.FLIP_LEFT_RIGHT)
            whole[:, [0, 2]] = width - whole[:, [2, 0]]
        pixels[:height, :width] = np.asarray(crop)
        xyxy = whole.clip(0, (width, height, width, height))
        kept = (xyxy[:, 2:] - xyxy[:, :2]).min(axis=1) >= 2
        visible = _area(xyxy) >= _LEAST_VISIBLE * _area(whole)
        return Labels(xyxy[kept], (labels.scores * visible[:, None])[kept])


def _area(xyxy: np.ndarray) -> np.ndarray:
    return (xyxy[:, 2:] - xyxy[:, :2]).prod(axis=1)
