"""Walking a folder as people save it."""

import os
import re
import unicodedata
from pathlib import Path

from relens.errors import InputError


def existing(path: str | Path) -> Path:
    """`path` made absolute, or an error that says why it cannot be read."""
    if "://" in str(path):
        raise InputError(f"{path} is a URL, and only local files and folders can be read.")
    local = Path(path).expanduser()
    if not str(path) or not local.exists():
        raise InputError(f"The path {str(path)!r} does not exist.")
    return local.absolute()


def files_under(folder: Path) -> list[Path]:
    """Every file but the hidden ones, with `frame_9` before `frame_10`. Linked folders are entered once."""

    def refuse(error: OSError) -> None:
        raise InputError(f"Cannot list {error.filename}: {error.strerror}.")

    files: list[Path] = []
    seen: set[Path] = set()
    for parent, folders, names in os.walk(folder, onerror=refuse, followlinks=True):
        if (real := Path(parent).resolve()) in seen:
            folders.clear()
            continue
        seen.add(real)
        folders[:] = sorted(name for name in folders if not name.startswith(".") and name != "__MACOSX")
        files += [Path(parent, name) for name in names if not name.startswith(".")]
    return sorted(files, key=_natural_order)


def name_parts(name: str) -> tuple[str, ...]:
    """A path's parts, in a form that is equal however Windows or macOS spelled it."""
    return tuple(part for part in re.split(r"[\\/]", unicodedata.normalize("NFC", name).casefold()) if part != ".")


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


def printable(path: Path) -> str:
    """A path as text that can be stored, even where its bytes are not UTF-8."""
    return os.fsencode(path.as_posix()).decode(errors="backslashreplace")


def _natural_order(path: Path) -> list[int | str]:
    return [int(piece) if index % 2 else piece for index, piece in enumerate(re.split(r"([0-9]+)", str(path)))]
