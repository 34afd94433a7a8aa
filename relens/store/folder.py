"""The store as a folder: keys with slashes, whole-value writes, and one compare-and-swap."""

import os
import uuid
from pathlib import Path

from filelock import FileLock
from pydantic import BaseModel, ValidationError

from relens.digests import digest
from relens.errors import InputError, NotFoundError, RelensError
from relens.store import DEFAULT_STORE

FORMAT_VERSION = 1
_MARKER = "store.json"


class _Marker(BaseModel):
    format: int


class Store:
    """Opens the store at `location`. With `create`, makes it first if there is none."""

    def __init__(self, location: str | Path = DEFAULT_STORE, *, create: bool = False) -> None:
        if "://" in str(location):
            raise InputError(f"The store must be a folder, and {location} is a URL.")
        self.root = Path(location).expanduser().resolve()
        try:
            if create and not self.exists(_MARKER):
                self.write(_MARKER, _Marker(format=FORMAT_VERSION).model_dump_json().encode())
            marker = self.read(_MARKER)
        except OSError as error:
            raise InputError(f"Cannot use {location} as the store: {error.strerror}.") from None
        if marker is None:
            raise NotFoundError(f"There is no store at {location}; name yours with --store, or run relens adapt first.")
        try:
            version = _Marker.model_validate_json(marker).format
        except ValidationError:
            raise InputError(f"{self.path(_MARKER)} does not belong to a relens store.") from None
        if version != FORMAT_VERSION:
            raise InputError(f"The store at {location} has format {version}, which needs a newer relens.")

    def path(self, key: str) -> Path:
        """A local file that holds the key's value."""
        return self.root / key

    def exists(self, key: str) -> bool:
        return self.path(key).exists()

    def read(self, key: str) -> bytes | None:
        try:
            return self.path(key).read_bytes()
        except FileNotFoundError:
            return None

    def write(self, key: str, data: bytes) -> None:
        """Readers see the old value or the whole new one."""
        path = self.path(key)
        path.parent.mkdir(parents=True, exist_ok=True)
        partial = path.with_name(f".{uuid.uuid4().hex}.partial")
        try:
            with partial.open("wb") as file:
                file.write(data)
                file.flush()
                os.fsync(file.fileno())
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)

    def swap(self, key: str, expected: bytes | None, data: bytes) -> bool:
        """Write only if the key still holds `expected`, where None means that it is absent."""
        with FileLock(self.root / ".lock"):
            if self.read(key) != expected:
                return False
            self.write(key, data)
            return True

    def children(self, prefix: str) -> list[str]:
        """The names directly under `prefix`, sorted."""
        return sorted(path.name for path in self.path(prefix).glob("[!.]*"))

    def put_blob(self, data: bytes) -> str:
        """Keep immutable bytes under their checksum, and return it."""
        checksum = digest(data)
        if not self.exists(blob_key(checksum)):
            self.write(blob_key(checksum), data)
        return checksum

    def blob(self, checksum: str) -> bytes:
        data = self.read(blob_key(checksum))
        if data is None or digest(data) != checksum:
            raise RelensError(f"The store's file {blob_key(checksum)} is {'missing' if data is None else 'damaged'}.")
        return data


def blob_key(checksum: str) -> str:
    return f"blobs/{checksum}"
