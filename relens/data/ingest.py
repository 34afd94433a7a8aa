"""From the listings of a source, some footage and a holdout to snapshots, with no frame on two sides."""

from collections.abc import Container, Iterator

from pydantic import BaseModel
from pydantic_core import to_json

from relens.config import DataConfig
from relens.data.entries import Listing
from relens.data.formats import class_folders
from relens.data.listing import list_labelled
from relens.data.overlap import THUMBNAIL_SOURCE, KnownFrames
from relens.data.reading import Loaded, Reader
from relens.data.records import Frame, Skipped
from relens.data.snapshot import Snapshot, remains_of, write_snapshot
from relens.digests import digest, key_of
from relens.errors import InputError
from relens.inference.bundle import Task
from relens.progress import note
from relens.store.store import Store

_IN_HOLDOUT, _IN_LINEAGE = "also in the holdout", "in footage that the served model trained on"
_MOST_SOUGHT = 4  # Times the budget, where most frames repeat one another.


class _Read(BaseModel):
    snapshot: str
    frames: int
    skipped: list[Skipped]


def labelled_input(path: str, config: DataConfig, task: Task) -> Listing:
    listing = list_labelled(path, config.classes)
    if listing.format == class_folders.FORMAT and task == "detect":
        raise InputError(f"{path} holds class folders, which suit only model.kind=classifier; a detector needs boxes.")
    if listing.format != class_folders.FORMAT and task == "classify":
        raise InputError(f"{path} holds boxes, and a classifier needs class folders.")
    if task == "classify":  # An image whose class is dropped has nothing to teach.
        listing.entries = [entry for entry in listing.entries if entry.boxes]
    return listing


def signature(listing: Listing) -> str:
    """Changes with any label, or with any file's size or time, and opens no image."""
    files = [(entry.name, entry.boxes, entry.stated_size, entry.stamp()) for entry in listing.entries]
    return digest(to_json([listing.classes, listing.skipped, files]))


class Ingest:
    """Give it the holdout first, whose frames it then keeps out of the other two."""

    def __init__(self, store: Store, config: DataConfig) -> None:
        self._store, self._config, self._holdout = store, config, KnownFrames()
        self.skipped: list[Skipped] = []

    def holdout(self, listing: Listing, classes: list[str], trained_on: KnownFrames) -> str:
        def remembered() -> Iterator[Loaded]:
            for loaded in self._without("holdout", self._read("holdout", listing), trained_on, _IN_LINEAGE):
                self._holdout.add(loaded.picture.image)
                yield loaded

        return write_snapshot(self._store, map(Loaded.stored, remembered()), classes)

    def source(self, listing: Listing, signed: str) -> str:
        """`signed` is the listing's signature. A source that has not changed is not read again."""
        key = f"cache/sources/{key_of(signed, digest(bytes(self._holdout.thumbnails)), self._config.max_skipped)}.json"
        known = self._store.get(key, _Read)
        if known and len(remains_of(self._store, known.snapshot) or ()) == known.frames:
            self.skipped += known.skipped
            return known.snapshot
        before, frames = len(self.skipped), self._without("source", self._read("source", listing), self._holdout)
        name = write_snapshot(self._store, map(Loaded.stored, frames), listing.classes)
        count = len(remains_of(self._store, name) or ())
        self._store.put(key, _Read(snapshot=name, frames=count, skipped=self.skipped[before:]))
        return name

    def footage(self, listing: Listing, distinct: bool, used: Container[str] = ()) -> str | None:
        """None if every frame has one of the checksums in `used`. With `distinct`, no two frames look the same."""
        budget, offered, before = self._config.frames, 0, len(self.skipped)

        def read(sought: int) -> Iterator[tuple[Frame, bytes]]:
            nonlocal offered
            frames, kept = self._read("footage", listing, sought), KnownFrames()
            for loaded in frames if self._config.transductive else self._without("footage", frames, self._holdout):
                offered += 1
                if not distinct or loaded.picture.image not in kept:
                    kept.add(loaded.picture.image)
                    yield loaded.stored()

        frames = list(read(budget))
        if len(frames) < 0.75 * budget < offered:  # An empty road, or a queue that stands still.
            del self.skipped[before:]
            frames = list(read(min(_MOST_SOUGHT * budget, budget * budget // len(frames))))[:budget]
        new = [(frame, data) for frame, data in frames if frame.checksum not in used]
        return write_snapshot(self._store, new) if new else None

    def outside_holdout(self, older: Snapshot) -> list[int]:
        return [one for one in range(len(older)) if older.picture(one, THUMBNAIL_SOURCE).image not in self._holdout]

    def _read(self, role: str, listing: Listing, budget: int | None = None) -> Iterator[Loaded]:
        reader = Reader(listing, THUMBNAIL_SOURCE, f"Reading the {role}", budget, self._config.burst)
        yield from reader
        expired = reader.gone if budget else 0  # Footage may expire at any time.
        if len(reader.unreadable) - expired > self._config.max_skipped * reader.files:
            first = reader.unreadable[0]
            raise InputError(
                f"{len(reader.unreadable)} of {reader.files} files in the {role} cannot be used, which is more than "
                f"data.max_skipped allows ({first.path}: {first.reason})."
            )
        self.skipped += reader.skipped
        if reader.skipped:
            first = reader.skipped[0]
            note(f"Set aside {len(reader.skipped)} in the {role}, starting with {first.path}: {first.reason}.")

    def _without(
        self, role: str, frames: Iterator[Loaded], known: KnownFrames, why: str = _IN_HOLDOUT
    ) -> Iterator[Loaded]:
        shared, total = 0, 0
        for loaded in frames:
            total += 1
            if loaded.picture.image in known:
                shared += 1
                self.skipped.append(Skipped(path=loaded.name, reason=why))
            else:
                yield loaded
        use = "the gate" if role == "holdout" else "training"
        if shared == total:
            raise InputError(f"Every frame of the {role} is {why}, which leaves nothing for {use}.")
        if shared:
            note(f"Kept {shared} of the {role}'s frames out of {use} because they are {why}.")
