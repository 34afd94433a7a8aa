"""A folder of class folders. Each image gets one box, which covers it."""

import re
import unicodedata

from relens.data.entries import Listing
from relens.data.files import is_image, name_under
from relens.data.formats.data_set import DataSet
from relens.data.records import Box

FORMAT = "class folders"
_DATE = re.compile(r"(19|20)\d\d[-_.]?\d\d[-_.]?\d\d")
_SPLITS = {"train", "training", "val", "valid", "validation", "test", "testing", "images", "labels"}
_BOX_FILES = ".txt", ".xml", ".json"


def read(data: DataSet) -> Listing | None:
    """None unless every image lies in one of two or more folders that are not splits or days, with no box file."""
    images = [file for file in data.files if is_image(file)]
    folders = {image.parent for image in images}
    if (
        len(folders) < 2
        or {folder.parent for folder in folders} != {data.path}
        or {folder.name.casefold() for folder in folders} <= _SPLITS
        or all(_DATE.search(folder.name) for folder in folders)
        or any(file.suffix.lower() == ".json" or data.image_beside(file) for file in data.with_suffix(*_BOX_FILES))
    ):
        return None
    for file in data.files:
        if not is_image(file):
            data.set_aside(file, "not an image")
    labels = [unicodedata.normalize("NFC", name_under(image.parent.parent, image.parent)) for image in images]
    entries = [
        data.entry(image, [Box((0, 0, 1, 1), label)], relative=True)
        for image, label in zip(images, labels, strict=True)
    ]
    return data.listing(FORMAT, entries, labels)
