"""A camera's model over images or video."""

import contextlib
from dataclasses import replace
from pathlib import Path
from typing import Any

from relens.data.annotated import Annotated
from relens.data.formats.coco import coco_document
from relens.data.listing import list_footage
from relens.data.reading import Reader
from relens.inference.loading import load_version
from relens.store.registry import Camera


def predict(
    camera: Camera,
    path: str | Path,
    min_score: float | None = None,
    version: int | None = None,
    annotated: Path | None = None,
) -> dict[str, Any]:
    """A COCO data set with a score for each box. When `path` is a COCO file, its image and category ids are kept.

    `annotated` is a new folder for the images and videos with their boxes drawn.
    """
    listing = list_footage(path)
    chosen = camera.version(version)
    detector = load_version(camera.store, chosen)
    reader, entries = Reader(listing, detector.card.size, "Detecting"), []
    with (
        contextlib.closing(Annotated(annotated, detector.card.classes))
        if annotated
        else contextlib.nullcontext() as out
    ):
        for loaded in reader:
            boxes, size = detector.detect(loaded.picture, min_score), (loaded.picture.width, loaded.picture.height)
            entries.append(replace(loaded.entry, name=loaded.name, boxes=boxes, stated_size=size))
            if out:
                out.add(loaded, boxes)
    ids = {name.casefold(): number for name, number in listing.classes.items()}
    classes = {
        name: ids.setdefault(name.casefold(), max(ids.values(), default=0) + 1) for name in detector.card.classes
    }
    info = {"camera": camera.name, "version": chosen.number, "skipped": [one.model_dump() for one in reader.skipped]}
    return coco_document(entries, classes) | {"info": info}
