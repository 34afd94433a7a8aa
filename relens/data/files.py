"""Files' names and text, as people save them."""

import os
import re
import unicodedata
from collections.abc import Iterable
from pathlib import Path

from relens.data.pictures import IMAGE_SUFFIXES

VIDEO_SUFFIXES = {".mp4", ".m4v", ".mov", ".mkv", ".avi", ".ts", ".mts", ".webm", ".mpg", ".mpeg"}


def is_video(path: Path) -> bool:
    return path.suffix.lower() in VIDEO_SUFFIXES


def is_image(path: Path) -> bool:
    return path.suffix.lower() in IMAGE_SUFFIXES


def is_hidden(name: str) -> bool:
    return name.startswith(".") or name == "__MACOSX"


def folded(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()


def name_parts(name: str) -> tuple[str, ...]:
    """A path's parts, in a form that is equal however Windows or macOS spelled it."""
    return tuple(part for part in re.split(r"[\\/]", folded(name)) if part != ".")


class NameIndex:
    """Finds which of some known paths a stale, relative or differently spelled path means."""

    def __init__(self, names: list[str]) -> None:
        self._exact = {name: index for index, name in enumerate(names)}
        self._by_ending: dict[tuple[str, ...], list[int]] = {}
        for index, name in enumerate(names):
            parts = name_parts(name)
            for start in range(len(parts)):
                self._by_ending.setdefault(parts[start:], []).append(index)

    def find(self, name: str) -> list[int]:
        """The known paths that share the longest ending with `name`. More than one means that it is ambiguous."""
        if name in self._exact:
            return [self._exact[name]]
        parts = name_parts(name)
        endings = (parts[start:] for start in range(len(parts)))
        return next((self._by_ending[ending] for ending in endings if ending in self._by_ending), [])


def printable(path: Path | str) -> str:
    """A path as text that can be stored, even where its bytes are not UTF-8."""
    return os.fsencode(path).decode(errors="backslashreplace")


def name_under(root: Path, file: Path) -> str:
    return printable(str(file)[len(str(root)) :].lstrip("/"))


def in_natural_order(paths: Iterable[Path]) -> list[Path]:
    """With `frame_9` before `frame_10`."""

    def pieces(path: Path) -> list[int | str]:
        return [int(piece) if index % 2 else piece for index, piece in enumerate(re.split(r"([0-9]+)", str(path)))]

    return sorted(paths, key=pieces)
