"""Immutable sets of frames, named by their content. Encoded frames are packed into a few large blobs."""

import mmap
from collections.abc import Iterable, Sequence

from pydantic import BaseModel

from relens.data.pictures import Picture, decode
from relens.data.records import Box, Frame
from relens.digests import digest
from relens.errors import RelensError
from relens.store.folder import Store, blob_key

_PACK_BYTES = 64 << 20


class _Manifest(BaseModel):
    classes: list[str]
    frames: list[Frame] = []
    packs: list[str] = []
    places: list[tuple[int, int, int]] = []
    """Each frame's pack, and the start and end of its bytes there."""


def write_snapshot(store: Store, frames: Iterable[tuple[Frame, bytes]], classes: Iterable[str] = ()) -> str:
    """Keep frames and their encoded bytes, and return the snapshot's name."""
    manifest, pack = _Manifest(classes=list(classes)), bytearray()
    for frame, data in frames:
        manifest.frames.append(frame)
        manifest.places.append((len(manifest.packs), len(pack), len(pack) + len(data)))
        pack += data
        if len(pack) >= _PACK_BYTES:
            manifest.packs.append(store.put_blob(bytes(pack)))
            pack.clear()
    if pack:
        manifest.packs.append(store.put_blob(bytes(pack)))
    return store.put_blob(manifest.model_dump_json().encode())


class Snapshot:
    def __init__(self, store: Store, name: str) -> None:
        self._store = store
        self._manifest = _Manifest.model_validate_json(store.blob(name))
        self._packs: dict[int, mmap.mmap] = {}
        self.classes = self._manifest.classes
        self.frames = self._manifest.frames

    def __len__(self) -> int:
        return len(self.frames)

    def spread(self, most: int) -> list[int]:
        """The indices of up to `most` frames, evenly spaced."""
        count = min(most, len(self))
        return [number * len(self) // count for number in range(count)]

    def subset(self, indices: Sequence[int]) -> str:
        """The name of a snapshot of these frames, which shares this one's packs."""
        return self._changed(
            frames=[self.frames[i] for i in indices], places=[self._manifest.places[i] for i in indices]
        )

    def labelled(self, boxes: Sequence[Sequence[Box]], classes: list[str]) -> str:
        """The name of a snapshot of the same frames with these boxes."""
        frames = [frame.model_copy(update={"boxes": tuple(one)}) for frame, one in zip(self.frames, boxes, strict=True)]
        return self._changed(frames=frames, classes=classes)

    def _changed(self, **fields: object) -> str:
        return self._store.put_blob(self._manifest.model_copy(update=fields).model_dump_json().encode())

    def picture(self, index: int, long_side: int) -> Picture:
        pack, start, end = self._manifest.places[index]
        key = blob_key(self._manifest.packs[pack])
        if pack not in self._packs:
            with self._store.path(key).open("rb") as file:
                self._packs[pack] = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
        data = self._packs[pack][start:end]
        if digest(data) != self.frames[index].checksum:
            raise RelensError(f"The store's file {key} is damaged; delete it and run again.")
        return decode(data, long_side)
