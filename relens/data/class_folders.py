"""A folder of class folders. Each image gets one box, which covers it."""

import math
import re
import unicodedata
from pathlib import Path

from relens.data.files import files_under, printable
from relens.data.pictures import IMAGE_SUFFIXES
from relens.data.records import Box, Entry, Listing, Skipped

FORMAT = "class folders"
WHOLE_IMAGE = (0.0, 0.0, math.inf, math.inf)
"""Stands for an image's bounds until it is opened."""
_DATE = re.compile(r"(19|20)\d\d[-_.]?\d\d[-_.]?\d\d")
_SPLITS = {"train", "training", "val", "valid", "validation", "test", "testing", "images", "labels"}
_BOX_FILES = {".txt", ".xml", ".json"}


def list_class_folders(folder: Path) -> Listing | None:
    """None unless every image lies in one of two or more folders that are not splits or days, with no box file."""
    files = files_under(folder) if folder.is_dir() else []
    images = {file: file.relative_to(folder).parts for file in files if file.suffix.lower() in IMAGE_SUFFIXES}
    names = {parts[0] for parts in images.values()}
    stems = {image.with_suffix("") for image in images}
    if (
        len(names) < 2
        or any(len(parts) != 2 for parts in images.values())
        or {name.casefold() for name in names} <= _SPLITS
        or all(_DATE.search(name) for name in names)
        or any(file.suffix.lower() == ".json" or file.with_suffix("") in stems for file in files if _has_boxes(file))
    ):
        return None
    listing = Listing(FORMAT, [])
    for file in files:
        if file in images:
            label = unicodedata.normalize("NFC", printable(Path(images[file][0])))
            listing.classes.setdefault(label, len(listing.classes) + 1)
            listing.entries.append(Entry(printable(file.relative_to(folder)), file, (Box(WHOLE_IMAGE, label),)))
        else:
            listing.skipped.append(Skipped(path=printable(file), reason="not an image"))
    return listing


def _has_boxes(file: Path) -> bool:
    return file.suffix.lower() in _BOX_FILES
