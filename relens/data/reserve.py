"""The stretches of a camera's footage that no training sees."""

import zlib

from relens.data.records import Frame
from relens.data.snapshot import Snapshot

_ONE_IN = 6
_STRETCH_FRAMES, _STRETCH_SECONDS = 16, 4
_MOST = 1 / 3  # Footage so short that more than this falls in the stretches is all used for training.


def stretch_of(frame: Frame) -> int:
    return zlib.crc32(frame.clip.encode()) + _number(frame)


def is_reserved(frame: Frame) -> bool:
    """It depends on the frame alone, so more footage or another budget moves no frame in or out.

    It is one stretch in each six, and not always the same one, which evenly spread bursts could keep missing.
    """
    group, place = divmod(_number(frame), _ONE_IN)
    return place == zlib.crc32(f"{frame.clip} {group}".encode()) % _ONE_IN


def split_reserved(footage: Snapshot) -> tuple[str, str] | None:
    """Snapshots of the frames to train on and of the reserved ones, or None if there are too few to divide."""
    reserved = [index for index, frame in enumerate(footage.frames) if is_reserved(frame)]
    if not 0 < len(reserved) <= _MOST * len(footage):
        return None
    return footage.subset(sorted(set(range(len(footage))) - set(reserved))), footage.subset(reserved)


def _number(frame: Frame) -> int:
    return frame.position // _STRETCH_FRAMES if frame.seconds is None else int(frame.seconds // _STRETCH_SECONDS)
