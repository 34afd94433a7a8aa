"""Recognising what a path holds."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from relens.data.class_folders import list_class_folders
from relens.data.coco import is_coco, load_json, locate_images, parse_coco
from relens.data.files import existing, files_under, printable
from relens.data.pictures import IMAGE_SUFFIXES
from relens.data.records import Entry, Listing, Skipped
from relens.errors import InputError

VIDEO_SUFFIXES = {".mp4", ".m4v", ".mov", ".mkv", ".avi", ".ts", ".mts", ".webm", ".mpg", ".mpeg"}


def is_video(path: Path) -> bool:
    return path.suffix.lower() in VIDEO_SUFFIXES


def list_input(path: str | Path) -> Listing:
    """A COCO file, a folder with COCO files in it, class folders, or else footage."""
    path = existing(path)
    if path.is_file():
        return _coco(path) if path.suffix.lower() == ".json" else list_footage(path)
    files = [file for file in files_under(path) if file.suffix.lower() == ".json" and is_coco(file)]
    if not files:
        return list_class_folders(path) or list_footage(path)
    merged = Listing("coco", [])
    listed_by: dict[Path, Path] = {}
    for file in files:
        listing = _coco(file)
        for entry in listing.entries:
            if listed_by.setdefault(entry.path, file) != file:
                raise InputError(f"Both {listed_by[entry.path]} and {file} label {entry.name}; name the one to use.")
        folder = file.parent.relative_to(path)
        merged.entries += [replace(one, name=printable(folder / one.name), stated_id=None) for one in listing.entries]
        merged.skipped += listing.skipped
        for name in listing.classes:
            merged.classes.setdefault(name, len(merged.classes) + 1)
    return merged


def list_footage(path: str | Path) -> Listing:
    """The images and videos in a folder, one such file, or the images of a COCO file. Never their labels."""
    path = existing(path)
    if path.is_file() and path.suffix.lower() == ".json":
        listing = _coco(path)
        return Listing("coco", [replace(entry, boxes=()) for entry in listing.entries], listing.classes)
    files, root = (files_under(path), path) if path.is_dir() else ([path], path.parent)
    if not files:
        raise InputError(f"The folder {path} is empty.")
    listing = Listing("images", [])
    for file in files:
        if is_video(file) or file.suffix.lower() in IMAGE_SUFFIXES:
            listing.entries.append(Entry(printable(file.relative_to(root)), file))
        else:
            listing.skipped.append(Skipped(path=printable(file), reason="not an image or a video"))
    if not listing.entries:
        raise InputError(f"There is no readable image or video in {path}.")
    videos = sum(is_video(entry.path) for entry in listing.entries)
    if videos:
        listing.format = "video" if videos == len(listing.entries) else "images and video"
    return listing


def list_labelled(path: str | Path, class_map: Mapping[str, str | None]) -> Listing:
    """A labelled input with its classes mapped. Names that differ only in case are one, and unused ones are gone."""
    listing = list_input(path)
    if not listing.classes:
        raise InputError(f"{path} has no labels; give a COCO JSON file, or a folder of class folders.")
    folded = {old.casefold(): new for old, new in class_map.items()}
    spelling: dict[str, str] = {}
    renamed = {
        old: spelling.setdefault(new.casefold(), new)
        for old in listing.classes
        if (new := folded.get(old.casefold(), old)) is not None
    }
    listing.entries = [
        replace(
            entry, boxes=tuple(box._replace(label=renamed[box.label]) for box in entry.boxes if box.label in renamed)
        )
        for entry in listing.entries
    ]
    used = {box.label for entry in listing.entries for box in entry.boxes if not box.crowd}
    if not used:
        raise InputError(f"{path} has no boxes.")
    listing.entries = [
        replace(entry, boxes=tuple(box for box in entry.boxes if box.label in used)) for entry in listing.entries
    ]
    listing.classes = {new: listing.classes[old] for old, new in renamed.items() if new in used}
    return listing


def _coco(file: Path) -> Listing:
    listing = parse_coco(load_json(file), file)
    if not listing.entries:
        raise InputError(f"{file} lists no images.")
    listing.entries = locate_images(listing.entries, file)
    return listing
