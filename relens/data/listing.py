"""Recognising what a path holds."""

import difflib
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path

from relens.data.entries import Entry, Listing
from relens.data.files import folded, is_image, is_video, name_under
from relens.data.formats import bdd100k, cityscapes, class_folders, coco, cvat, kitti, voc, yolo
from relens.data.formats.data_set import DataSet
from relens.data.records import Box, Skipped
from relens.data.volumes import Volume, locate
from relens.errors import InputError

FORMATS: list[Callable[[DataSet], Listing | None]] = [
    bdd100k.read,
    coco.read,
    cityscapes.read,
    cvat.read,
    voc.read,
    kitti.read,
    yolo.read,
    class_folders.read,
]
"""Where a folder holds labels in two formats, the first is read."""


def list_input(path: str | Path) -> Listing:
    """Labelled images in any of the formats, or else footage."""
    data = DataSet(*locate(path))
    for read in FORMATS:
        if listing := read(data):
            return listing
    if data.is_file and data.path.suffix.lower() == ".json":
        coco.parse_coco(data, data.json(data.path), data.path)  # Says what it lacks.
    return _footage(data.volume, data.path, data.files)


def list_footage(path: str | Path) -> Listing:
    """The images and videos in a folder, one such file, or the images of a file of labels. Never the labels."""
    volume, found = locate(path)
    if not volume.is_file(found):
        return _footage(volume, found, volume.files_under(found))
    if is_image(found) or is_video(found):
        return _footage(volume, found, [found])
    listing = list_input(path)
    return Listing(listing.format, [replace(entry, boxes=()) for entry in listing.entries], listing.classes)


def _footage(volume: Volume, path: Path, files: list[Path]) -> Listing:
    if not files:
        raise InputError(f"The folder {volume.shown(path)} is empty.")
    listing, root, videos = Listing("images", []), path.parent if files == [path] else path, 0
    for file in files:
        if is_image(file) or is_video(file):
            listing.entries.append(Entry(name_under(root, file), file, volume=volume))
            videos += is_video(file)
        else:
            listing.skipped.append(Skipped(path=volume.shown(file), reason="not an image or a video"))
    if not listing.entries:
        raise InputError(f"There is no readable image or video in {volume.shown(path)}.")
    if videos:
        listing.format = "video" if videos == len(listing.entries) else "images and video"
    return listing


def list_labelled(path: str | Path, class_map: Mapping[str, str | None]) -> Listing:
    """A labelled input with its classes mapped. Names that differ only in case are one, and unused ones are gone."""
    listing = list_input(path)
    if not listing.classes:
        raise InputError(f"{path} has no labels in a format that relens reads, and is not a folder of class folders.")
    mapped = {folded(old): new for old, new in class_map.items()}
    spelling: dict[str, str] = {}
    renamed = {
        old: spelling.setdefault(folded(new), new)
        for old in listing.classes
        if (new := mapped.get(folded(old), old)) is not None
    }
    used = {renamed.get(box.label) for entry in listing.entries for box in entry.boxes if not box.crowd} - {None}
    listing.classes = {new: listing.classes[old] for old, new in renamed.items() if new in used}
    if not used:
        raise InputError(f"{path} has no boxes.")

    def names(box: Box) -> list[str]:
        if box.label == kitti.DONT_CARE and box.crowd:
            return list(listing.classes)
        return [renamed[box.label]] if renamed.get(box.label) in used else []

    listing.entries = [
        replace(entry, boxes=tuple(box._replace(label=name) for box in entry.boxes for name in names(box)))
        for entry in listing.entries
    ]
    return listing


def in_classes(holdout: Listing, classes: list[str]) -> Listing:
    """The holdout with its classes spelled as the source spells them."""
    spelling = {folded(name): name for name in classes}
    for name in holdout.classes:
        if folded(name) not in spelling:
            close = difflib.get_close_matches(folded(name), spelling, n=1)
            raise InputError(
                f"The holdout's class {name!r} is not among the source's ({', '.join(classes)}); rename or drop it "
                f"with a class map, as in data.classes: {{{name}: {spelling[close[0]] if close else 'null'}}}."
            )
    entries = [
        replace(entry, boxes=tuple(box._replace(label=spelling[folded(box.label)]) for box in entry.boxes))
        for entry in holdout.entries
    ]
    return replace(holdout, entries=entries)
