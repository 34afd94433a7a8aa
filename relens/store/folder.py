"""A store's keys as files in a folder."""

import contextlib
import os
import uuid
from collections.abc import Iterator
from pathlib import Path

from filelock import FileLock

from relens.errors import StoreError
from relens.store.backend import Backend, Stamp


class Folder(Backend):
    def __init__(self, root: Path) -> None:
        self._root = root.expanduser().resolve()
        self.location = str(self._root)

    def stamp(self, key: str) -> Stamp | None:
        with self._errors(), contextlib.suppress(FileNotFoundError):
            status = self.path(key).stat()
            return Stamp(status.st_size, status.st_mtime, f"{status.st_ino}-{status.st_mtime_ns}-{status.st_size}")
        return None

    def read(self, key: str) -> bytes | None:
        with self._errors(), contextlib.suppress(FileNotFoundError):
            return self.path(key).read_bytes()
        return None

    def path(self, key: str) -> Path:
        return self._root / key

    def write(self, key: str, data: bytes) -> None:
        partial = self._root / "partial" / uuid.uuid4().hex
        with self._errors():
            partial.parent.mkdir(parents=True, exist_ok=True)
            try:
                with partial.open("wb") as file:
                    file.write(data)
                    file.flush()
                    os.fsync(file.fileno())
                self.path(key).parent.mkdir(parents=True, exist_ok=True)
                partial.replace(self.path(key))
            finally:
                partial.unlink(missing_ok=True)

    def swap(self, key: str, expected: bytes | None, data: bytes) -> bool:
        with self._errors(), FileLock(self._root / ".lock"):
            if self.read(key) != expected:
                return False
            self.write(key, data)
            return True

    def delete(self, key: str) -> None:
        with self._errors():
            self.path(key).unlink(missing_ok=True)
        if key.startswith(("runs/", "holds/")):  # No other process writes to a run that is being removed.
            for parent in Path(key).parents[:-2]:
                with contextlib.suppress(OSError):
                    self.path(str(parent)).rmdir()

    def listing(self, prefix: str) -> Iterator[tuple[str, Stamp]]:
        with self._errors():
            self._root.stat()  # A volume that has gone is not an empty store.
        for file in sorted(self.path(prefix).rglob("[!.]*")):
            key = file.relative_to(self._root).as_posix()
            if file.is_file() and (stamp := self.stamp(key)):
                yield key, stamp

    @contextlib.contextmanager
    def _errors(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise StoreError(f"Cannot use the store at {self.location}: {error.strerror}.") from None
