"""What an input lists, before any image or video is opened."""

import contextlib
from dataclasses import dataclass, field
from pathlib import Path

from relens.data.records import Box, Skipped
from relens.data.volumes import DISK, Volume
from relens.store.backend import Stamp


@dataclass(frozen=True)
class Entry:
    """One image or video."""

    name: str
    path: Path
    boxes: tuple[Box, ...] = ()
    stated_size: tuple[int, int] | None = None
    stated_id: int | str | None = None
    relative: bool = False
    """Its boxes are in shares of the image's width and height."""
    volume: Volume = DISK

    @property
    def shown(self) -> str:
        return self.volume.shown(self.path)

    def stamp(self) -> Stamp | None:
        with contextlib.suppress(OSError):
            return self.volume.stamp(self.path)
        return None


@dataclass
class Listing:
    format: str
    entries: list[Entry]
    classes: dict[str, int] = field(default_factory=dict)
    """Each class's name and the id that the input gives it."""
    skipped: list[Skipped] = field(default_factory=list)
