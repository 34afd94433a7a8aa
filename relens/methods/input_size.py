"""The size to scale a camera's frames to, from the sizes of the vehicles in its view."""

from collections.abc import Sequence

import numpy as np

from relens.config import Config
from relens.data.labels import Labels
from relens.data.records import Frame
from relens.data.zones import in_zones

_LEAST_BOXES = 50
_MOST_GROWTH = 2
_STEP = 32


def input_size(frames: Sequence[Frame], labels: list[Labels], config: Config) -> int:
    """`model.size`, or more if the median vehicle would be too small there and the frames have the pixels."""
    shares, usual = [], config.model.size
    for frame, (xyxy, scores) in zip(frames, labels, strict=True):
        xyxy = xyxy[scores.any(axis=1) & ~in_zones(xyxy, frame.width, frame.height, config.ignore)]
        shares += list(np.sqrt((xyxy[:, 2:] - xyxy[:, :2]).prod(axis=1)) / max(frame.width, frame.height))
    if len(shares) < _LEAST_BOXES:
        return usual
    wanted = config.train.vehicle_pixels / max(float(np.median(shares)), 1e-6)
    most = min(_MOST_GROWTH * usual, int(np.median([max(frame.width, frame.height) for frame in frames])))
    return max(usual, min(round(wanted / _STEP), most // _STEP) * _STEP)
