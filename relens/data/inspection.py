"""What ingest would read from a path, without storing it."""

from collections import Counter
from pathlib import Path

from PIL import Image
from pydantic import BaseModel

from relens.data.drawing import SHEET_TILES, TILE, contact_sheet, drawn
from relens.data.files import is_video
from relens.data.formats import class_folders
from relens.data.listing import list_input
from relens.data.reading import Reader
from relens.data.records import Skipped
from relens.errors import InputError


class Inspection(BaseModel):
    format: str
    images: int
    """Readable images, and frames of video."""
    videos: int
    boxes: int
    classes: dict[str, int]
    """Each class's boxes or, in class folders, its images."""
    skipped: list[Skipped]


def inspect(path: str | Path, sheet: Path | None = None) -> Inspection:
    """With `sheet`, also write a picture of some of the frames with their boxes."""
    listing = list_input(path)
    images, videos, classes = 0, set(), Counter(dict.fromkeys(listing.classes, 0))
    if listing.classes and not any(entry.volume.is_file(entry.path) for entry in listing.entries):
        if sheet:
            raise InputError(f"{path} has labels but none of their images, so there is nothing to draw.")
        images, reason = len(listing.entries), "none of its images was found, so the counts are of its labels alone"
        classes.update(box.label for entry in listing.entries for box in entry.boxes)
        skipped = [Skipped(path=str(path), reason=reason), *listing.skipped]
    else:
        reader = Reader(listing, long_side=64, task="Reading")
        for loaded in reader:
            images += 1
            classes.update(box.label for box in loaded.boxes)
            if is_video(loaded.entry.path):
                videos.add(loaded.entry.path)
        skipped = reader.skipped
    if sheet:
        frames = Reader(listing, TILE, "Drawing", SHEET_TILES)
        tiles = [(one.name, drawn(one.picture, one.boxes, list(classes))) for one in frames]
        contact_sheet(tiles).save(sheet, Image.registered_extensions().get(sheet.suffix.lower(), "PNG"))
    boxes = 0 if listing.format == class_folders.FORMAT else classes.total()
    return Inspection(
        format=listing.format, images=images, videos=len(videos), boxes=boxes, classes=classes, skipped=skipped
    )
