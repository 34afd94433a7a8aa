"""Immutable sets of frames, named by their content. Encoded frames are packed into a few large blobs."""

import mmap
from collections.abc import Iterable, Sequence

from pydantic import BaseModel

from relens.data.pictures import Picture, decode
from relens.data.records import Box, Frame
from relens.digests import digest
from relens.errors import RelensError
from relens.store.store import Store, blob_key

_PACK_BYTES = 64 << 20


class _Manifest(BaseModel):
    classes: list[str]
    frames: list[Frame] = []
    packs: list[str] = []
    places: list[tuple[int, int, int]] = []
    """Each frame's pack, and the start and end of its bytes there."""

    def saved(self, store: Store) -> str:
        return store.put_blob(self.model_dump_json().encode(), "snapshots")


def write_snapshot(store: Store, frames: Iterable[tuple[Frame, bytes]], classes: Iterable[str] = ()) -> str:
    """Keep frames and their encoded bytes, and return the snapshot's name."""
    manifest, pack = _Manifest(classes=list(classes)), bytearray()
    for frame, data in frames:
        manifest.frames.append(frame)
        manifest.places.append((len(manifest.packs), len(pack), len(pack) + len(data)))
        pack += data
        if len(pack) >= _PACK_BYTES:
            manifest.packs.append(store.put_blob(bytes(pack), "frames"))
            pack.clear()
    if pack:
        manifest.packs.append(store.put_blob(bytes(pack), "frames"))
    return manifest.saved(store)


class Snapshot:
    def __init__(self, store: Store, name: str) -> None:
        self._store, self.name = store, name
        self._manifest = _Manifest.model_validate_json(store.blob(name, "snapshots"))
        self._opened: dict[int, mmap.mmap] = {}
        self.classes, self.frames, self.packs = self._manifest.classes, self._manifest.frames, self._manifest.packs

    def __len__(self) -> int:
        return len(self.frames)

    def spread(self, most: int) -> list[int]:
        """The indices of up to `most` frames, evenly spaced."""
        count = min(most, len(self))
        return [number * len(self) // count for number in range(count)]

    def subset(self, indices: Sequence[int], *others: "Snapshot") -> str:
        """The name of a snapshot of these frames and then all the others'. It shares their packs."""
        parts: list[tuple[Snapshot, Sequence[int]]] = [(self, indices), *((one, range(len(one))) for one in others)]
        manifest, packs = _Manifest(classes=self.classes), dict[str, int]()
        for snapshot, index in ((snapshot, index) for snapshot, chosen in parts for index in chosen):
            pack, start, end = snapshot._manifest.places[index]
            manifest.frames.append(snapshot.frames[index])
            manifest.places.append((packs.setdefault(snapshot.packs[pack], len(packs)), start, end))
        manifest.packs = list(packs)
        return manifest.saved(self._store)

    def labelled(self, boxes: Sequence[Sequence[Box]], classes: list[str]) -> str:
        """The name of a snapshot of the same frames with these boxes."""
        frames = [frame.model_copy(update={"boxes": tuple(one)}) for frame, one in zip(self.frames, boxes, strict=True)]
        return self._manifest.model_copy(update={"frames": frames, "classes": classes}).saved(self._store)

    def unpruned(self) -> list[int]:
        """The indices of the frames that the store still has, and now holds for this run."""
        kept = self._store.hold(blob_key(pack, "frames") for pack in self.packs)
        places = enumerate(self._manifest.places)
        return [index for index, (pack, _, _) in places if blob_key(self.packs[pack], "frames") in kept]

    def open_all(self) -> None:
        """Fetch every pack now, so that forked loaders need no connection of their own."""
        for pack in range(len(self.packs)):
            self._pack(pack)

    def picture(self, index: int, long_side: int) -> Picture:
        pack, start, end = self._manifest.places[index]
        data = self._pack(pack)[start:end]
        if digest(data) != self.frames[index].checksum:
            key = blob_key(self.packs[pack], "frames")
            raise RelensError(f"The store's file {key} is damaged; delete it and run again.")
        return decode(data, long_side)

    def _pack(self, number: int) -> mmap.mmap:
        if number not in self._opened:
            with self._store.path(blob_key(self.packs[number], "frames")).open("rb") as file:
                self._opened[number] = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
        return self._opened[number]


def remains_of(store: Store, name: str | None) -> Snapshot | None:
    """What `prune` has left of an earlier run's snapshot."""
    if not name or not store.hold([blob_key(name, "snapshots")]):
        return None
    snapshot = Snapshot(store, name)
    kept = snapshot.unpruned()
    if len(kept) == len(snapshot):
        return snapshot
    return Snapshot(store, snapshot.subset(kept)) if kept else None
