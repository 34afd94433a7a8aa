"""What the readers of users' files return."""

from dataclasses import dataclass, field
from pathlib import Path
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


@dataclass(frozen=True)
class Entry:
    """One image or video that an input lists. Its file has not been opened."""

    name: str
    path: Path
    boxes: tuple[Box, ...] = ()
    stated_size: tuple[int, int] | None = None
    stated_id: int | str | None = None


@dataclass
class Listing:
    """An input's entries and classes."""

    format: str
    entries: list[Entry]
    classes: dict[str, int] = field(default_factory=dict)
    """Each class's name and the id that the input gives it."""
    skipped: list[Skipped] = field(default_factory=list)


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
