"""What a folder and a bucket both offer. Keys are names with slashes, and a write replaces a whole value at once."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple, Protocol


class Stamp(NamedTuple):
    size: int
    modified: float
    """In seconds since 1970."""
    tag: str
    """Changes whenever the value does."""


class Backend(Protocol):
    location: str

    def stamp(self, key: str) -> Stamp | None: ...

    def read(self, key: str) -> bytes | None: ...

    def path(self, key: str) -> Path:
        """A local file that holds a value which never changes."""

    def write(self, key: str, data: bytes) -> None: ...

    def swap(self, key: str, expected: bytes | None, data: bytes) -> bool:
        """Write only if the key still holds `expected`, where None means that it is absent."""

    def honours_conditions(self, key: str) -> bool:
        """Whether `swap` is safe against another writer. `key` must exist, and may be overwritten."""
        return True

    def delete(self, key: str) -> None: ...

    def listing(self, prefix: str) -> Iterator[tuple[str, Stamp]]:
        """Every key under the folder `prefix`, at any depth."""


def is_remote(location: str | Path) -> bool:
    return str(location).startswith("s3://")
