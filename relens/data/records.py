"""A box, a frame, and what was set aside."""

from typing import NamedTuple

from pydantic import BaseModel


class Box(NamedTuple):
    xyxy: tuple[float, float, float, float]
    label: str
    crowd: bool = False
    score: float | None = None


class Skipped(BaseModel):
    """Something that was set aside, and why."""

    path: str
    reason: str


class Frame(BaseModel):
    """One readable image, or one frame of a video."""

    name: str
    width: int
    height: int
    checksum: str
    clip: str
    position: int
    """Its number in the clip."""
    seconds: float | None = None
    """Its time from the start of a video."""
    boxes: tuple[Box, ...] = ()
