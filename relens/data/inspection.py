"""What ingest would read from a path, without storing it."""

from collections import Counter
from pathlib import Path

from pydantic import BaseModel

from relens.data import class_folders
from relens.data.listing import is_video, list_input
from relens.data.reading import Reader
from relens.data.records import Skipped


class Inspection(BaseModel):
    format: str
    images: int
    """Readable images, and frames of video."""
    videos: int
    boxes: int
    classes: dict[str, int]
    """Each class's boxes or, in class folders, its images."""
    skipped: list[Skipped]


def inspect(path: str | Path) -> Inspection:
    listing = list_input(path)
    reader = Reader(listing, long_side=64, task="Reading")
    images, videos, classes = 0, set(), Counter(dict.fromkeys(listing.classes, 0))
    for loaded in reader:
        images += 1
        classes.update(box.label for box in loaded.entry.boxes)
        if is_video(loaded.entry.path):
            videos.add(loaded.entry.path)
    return Inspection(
        format=listing.format,
        images=images,
        videos=len(videos),
        boxes=0 if listing.format == class_folders.FORMAT else classes.total(),
        classes=classes,
        skipped=reader.skipped,
    )
