"""The store, in a folder or a bucket: typed records under keys, and immutable blobs under their checksums."""

import re
import uuid
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Literal, TypeVar

from pydantic import BaseModel, ValidationError

from relens.digests import digest
from relens.errors import InputError, NotFoundError, RelensError, StoreError
from relens.store import DEFAULT_STORE
from relens.store.backend import Backend, is_remote
from relens.store.folder import Folder
from relens.store.leases import wait_for_release

FORMAT_VERSION = 1
PRUNING = "pruning"
"""The lease that `prune` holds while it deletes."""
_MARKER = "store.json"
Shelf = Literal["blobs", "snapshots", "frames"]
_Record = TypeVar("_Record", bound=BaseModel)


class _Marker(BaseModel):
    format: int


class Store:
    """Opens the store at `location`, a folder or an `s3://` URI. With `create`, makes it first if there is none.

    `holder` is the id of the run that uses it, for which `prune` then spares whatever is put or held.
    """

    def __init__(self, location: str | Path = DEFAULT_STORE, *, create: bool = False, holder: str = "") -> None:
        self.backend = backend = open_backend(location)
        self.location, self.holder = backend.location, holder
        self.read, self.write, self.swap, self.delete = backend.read, backend.write, backend.swap, backend.delete
        self.path, self.listing = backend.path, backend.listing
        try:
            if create and not self.exists(_MARKER):
                self.put(_MARKER, _Marker(format=FORMAT_VERSION))
            marker = self.get(_MARKER, _Marker)
        except ValidationError:
            raise InputError(f"{self.uri(_MARKER)} does not belong to a relens store.") from None
        except StoreError as error:
            raise (error if is_remote(location) else InputError(str(error))) from None
        if marker is None:
            raise NotFoundError(f"There is no store at {location}; name yours with --store, or run relens adapt first.")
        if marker.format != FORMAT_VERSION:
            raise InputError(f"The store at {location} has format {marker.format}, which needs a newer relens.")

    def uri(self, key: str) -> str:
        return f"{self.location}/{key}"

    def exists(self, key: str) -> bool:
        return self.backend.stamp(key) is not None

    def names(self, prefix: str) -> list[str]:
        """The names of the records under `prefix`, without `.json`."""
        return [key[len(prefix) + 1 :].removesuffix(".json") for key, _ in self.listing(prefix)]

    def get(self, key: str, kind: type[_Record]) -> _Record | None:
        data = self.read(key)
        return None if data is None else kind.model_validate_json(data)

    def put(self, key: str, record: BaseModel) -> None:
        self.write(key, record.model_dump_json(indent=1).encode())

    def update(self, key: str, kind: type[_Record], change: Callable[[_Record], None]) -> _Record:
        """Change a record in place, or a new one, again and again until no other writer has come between."""
        while True:
            before = self.read(key)
            record = kind.model_validate_json(before or "{}")
            change(record)
            if self.swap(key, before, record.model_dump_json(indent=1).encode()):
                return record

    def put_blob(self, data: bytes, shelf: Shelf = "blobs") -> str:
        """Keep immutable bytes under their checksum, and return it."""
        checksum = digest(data)
        if not self.hold([blob_key(checksum, shelf)]):
            self.write(blob_key(checksum, shelf), data)
        return checksum

    def blob(self, checksum: str, shelf: Shelf = "blobs") -> bytes:
        key = blob_key(checksum, shelf)
        data = self.read(key)
        if data is None or digest(data) != checksum:
            raise RelensError(f"The store's file {key} is {'missing' if data is None else 'damaged'}.")
        return data

    def hold(self, keys: Iterable[str]) -> set[str]:
        """Those of the keys that exist. None of them will be pruned while the holder's run is live.

        `prune` takes its lease before it reads the holds. So either it sees this one, or this waits until it is done.
        """
        keys = sorted(keys)
        if self.holder and keys:
            self.write(f"holds/{self.holder}/{uuid.uuid4().hex}", "\n".join(keys).encode())
            wait_for_release(self.backend, PRUNING)
        return set(filter(self.exists, keys))


def blob_key(checksum: str, shelf: Shelf = "blobs") -> str:
    return f"{shelf}/{checksum}"


def checksums_in(record: bytes) -> set[str]:
    return {found.decode() for found in re.findall(rb"\b[0-9a-f]{64}\b", record)}


def open_backend(location: str | Path) -> Backend:
    if is_remote(location):
        from relens.store.bucket import Bucket

        return Bucket(str(location))
    if "://" in str(location):
        raise InputError("The store must be a folder or an s3:// URI.")
    return Folder(Path(location))
