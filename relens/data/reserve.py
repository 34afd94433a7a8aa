"""The stretches of a camera's footage that no training sees."""

import zlib

from relens.data.records import Frame
from relens.data.snapshot import Snapshot

_ONE_IN = 6
_STRETCH_FRAMES, _STRETCH_SECONDS = 16, 4
_MOST = 1 / 3  # Footage so short that more than this falls in the stretches is all used for training.


def stretch_of(frame: Frame) -> int:
    """It depends on the frame alone, so more footage or another budget moves no frame in or out."""
    number = frame.position // _STRETCH_FRAMES if frame.seconds is None else int(frame.seconds // _STRETCH_SECONDS)
    return zlib.crc32(frame.clip.encode()) + number


def split_reserved(footage: Snapshot) -> tuple[str, str] | None:
    """Snapshots of the frames to train on and of the reserved ones, or None if there are too few to divide."""
    reserved = [index for index, frame in enumerate(footage.frames) if stretch_of(frame) % _ONE_IN == 0]
    if not 0 < len(reserved) <= _MOST * len(footage):
        return None
    return footage.subset(sorted(set(range(len(footage))) - set(reserved))), footage.subset(reserved)
