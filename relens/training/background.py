"""The source's vehicles, whose labels are true, seen in the new camera's scene and light."""

import numpy as np

from relens.data.labels import Labels
from relens.data.snapshot import Snapshot
from relens.data.zones import Zones, painted_out
from relens.inference.preprocessing import PADDING
from relens.training.batches import Sampler

_FRAMES = 32
_COVERED = 256  # Sorts after every byte.
_SOURCE_CONTRAST = 0.25, 0.8


def still_background(footage: Snapshot, labels: list[Labels], long_side: int, zones: Zones = ()) -> np.ndarray:
    """Each pixel's median over frames where no box covers it, as [H, W, 3]. Under a parked vehicle it is plain."""
    frames, size = [], footage.picture(0, long_side).image.size
    for index in footage.spread(_FRAMES):
        picture = painted_out(footage.picture(index, long_side), zones, PADDING)
        pixels = np.array(picture.image.resize(size), dtype=np.int16)
        xyxy = labels[index].xyxy.clip(min=0) * np.tile(np.divide(size, (picture.width, picture.height)), 2)
        for left, top, right, bottom in np.hstack([np.floor(xyxy[:, :2]), np.ceil(xyxy[:, 2:])]).astype(int):
            pixels[top:bottom, left:right] = _COVERED
        frames.append(pixels)
    ordered = np.sort(np.stack(frames, axis=-1))
    median = np.take_along_axis(ordered, (ordered < _COVERED).sum(-1, keepdims=True) // 2, axis=-1)[..., 0]
    seen = median[..., 0] < _COVERED
    return np.where(seen[..., None], median, median[seen].mean(0) if seen.any() else PADDING).astype(np.float32)


class OnBackground:
    """Blends the share `share` of another sampler's crops, whose side is `side`, into parts of a background."""

    def __init__(self, crops: Sampler, side: int, background: np.ndarray, share: float) -> None:
        self._crops, self._side, self._share = crops, side, share
        short = np.maximum(side - np.array(background.shape[:2]), 0)
        self._background = np.pad(background, ((0, short[0]), (0, short[1]), (0, 0)), "symmetric")

    def draw(self, random: np.random.Generator) -> tuple[np.ndarray, Labels]:
        pixels, labels = self._crops.draw(random)
        if random.random() >= self._share:
            return pixels, labels
        top, left = random.integers(np.array(self._background.shape[:2]) - self._side + 1)
        scene, contrast = (
            self._background[top : top + self._side, left : left + self._side],
            random.uniform(*_SOURCE_CONTRAST),
        )
        light = (scene[::8, ::8] - pixels[::8, ::8]).mean((0, 1))  # The blend keeps the scene's mean colour.
        return (scene + contrast * (pixels + light - scene)).clip(0, 255).astype(np.uint8), labels
