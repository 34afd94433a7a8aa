"""From a user's source, footage and holdout to three snapshots."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from pydantic import BaseModel

from relens.config import DataConfig
from relens.data import class_folders
from relens.data.listing import list_footage, list_labelled
from relens.data.overlap import KnownFrames, thumbnail
from relens.data.reading import Loaded, Reader
from relens.data.records import Listing, Skipped
from relens.data.snapshot import write_snapshot
from relens.errors import InputError
from relens.inference.bundle import Task
from relens.progress import note
from relens.store.folder import Store

_CHECK_SIDE = 256  # Frames are decoded at this size, to check them and to compare them with the holdout.
_SHARED = "also in the holdout"


class Snapshots(BaseModel):
    source: str
    footage: str
    holdout: str | None
    reserved: str | None = None
    """Footage that is kept out of training."""


def ingest(
    store: Store, source: str, footage: Sequence[str], holdout: str | None, config: DataConfig, task: Task = "detect"
) -> tuple[Snapshots, list[Skipped]]:
    """Snapshot the inputs, and list what was set aside. Frames of the holdout are kept out of the other two."""
    source_listing = _labelled(source, config, task)
    classes = list(source_listing.classes)
    footage_listing = _joined([list_footage(path) for path in footage])
    skipped: list[Skipped] = []
    thumbnails = []

    def read(role: str, listing: Listing, budget: int | None = None) -> Iterator[Loaded]:
        reader = Reader(listing, _CHECK_SIDE, f"Reading the {role}", budget, config.burst)
        yield from reader
        if len(reader.unreadable) > config.max_skipped * reader.files:
            first = reader.unreadable[0]
            raise InputError(
                f"{len(reader.unreadable)} of {reader.files} files in the {role} cannot be used, which is more than "
                f"data.max_skipped allows ({first.path}: {first.reason})."
            )
        skipped.extend(reader.skipped)
        if reader.skipped:
            first = reader.skipped[0]
            note(f"Set aside {len(reader.skipped)} in the {role}, starting with {first.path}: {first.reason}.")

    def remembered(frames: Iterator[Loaded]) -> Iterator[Loaded]:
        for loaded in frames:
            thumbnails.append(thumbnail(loaded.picture.image))
            yield loaded

    def unseen(role: str, frames: Iterator[Loaded]) -> Iterator[Loaded]:
        known, shared, total = KnownFrames(thumbnails), 0, 0
        for loaded in frames:
            total += 1
            if loaded.picture.image in known:
                shared += 1
                skipped.append(Skipped(path=loaded.name, reason=_SHARED))
            else:
                yield loaded
        if shared == total:
            raise InputError(f"Every frame of the {role} is {_SHARED}, which leaves nothing to train on.")
        if shared:
            note(f"Kept {shared} of the {role}'s frames out of training because they are {_SHARED}.")

    def snapshot(frames: Iterator[Loaded], names: Sequence[str] = ()) -> str:
        return write_snapshot(store, map(Loaded.stored, frames), names)

    holdout_name = None
    if holdout is not None:
        listing = _in_classes(_labelled(holdout, config, task), classes)
        holdout_name = snapshot(remembered(read("holdout", listing)), classes)
    frames = read("footage", footage_listing, config.frames)
    footage_name = snapshot(frames if config.transductive else unseen("footage", frames))
    source_name = snapshot(unseen("source", read("source", source_listing)), classes)
    return Snapshots(source=source_name, footage=footage_name, holdout=holdout_name), skipped


def _labelled(path: str, config: DataConfig, task: Task) -> Listing:
    listing = list_labelled(path, config.classes)
    if listing.format == class_folders.FORMAT and task == "detect":
        raise InputError(f"{path} holds class folders, which suit only model.kind=classifier; a detector needs boxes.")
    if listing.format != class_folders.FORMAT and task == "classify":
        raise InputError(f"{path} holds boxes, and a classifier needs class folders.")
    if task == "classify":  # An image whose class is dropped has nothing to teach.
        listing.entries = [entry for entry in listing.entries if entry.boxes]
    return listing


def _joined(listings: list[Listing]) -> Listing:
    """One listing, with each file once, and with the clips of different inputs kept apart."""
    if len(listings) == 1:
        return listings[0]
    entries = {
        entry.path.resolve(): replace(entry, name=f"{number}/{entry.name}")
        for number, listing in enumerate(listings, start=1)
        for entry in listing.entries
    }
    return Listing("footage", list(entries.values()), skipped=[one for listing in listings for one in listing.skipped])


def _in_classes(holdout: Listing, classes: list[str]) -> Listing:
    """The holdout with its classes spelled as the source spells them."""
    spelling = {name.casefold(): name for name in classes}
    for name in holdout.classes:
        if name.casefold() not in spelling:
            raise InputError(
                f"The holdout's class {name!r} is not among the source's ({', '.join(classes)}); "
                "rename or drop it with data.classes in the config."
            )
    entries = [
        replace(entry, boxes=tuple(box._replace(label=spelling[box.label.casefold()]) for box in entry.boxes))
        for entry in holdout.entries
    ]
    return replace(holdout, entries=entries)
