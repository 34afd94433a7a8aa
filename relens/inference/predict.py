"""A camera's model over images or video."""

from pathlib import Path
from typing import Any

from relens.data.coco import coco_document
from relens.data.listing import list_footage
from relens.data.reading import Reader
from relens.data.records import Entry
from relens.inference.runtime import ExportedModel
from relens.store.registry import Camera


def predict(
    camera: Camera, path: str | Path, min_score: float | None = None, version: int | None = None
) -> dict[str, Any]:
    """A COCO data set with a score for each box. When `path` is a COCO file, its image and category ids are kept."""
    listing = list_footage(path)
    chosen = camera.version(version)
    detector = ExportedModel(camera.store.blob(chosen.checksum))
    reader = Reader(listing, detector.card.size, "Detecting")
    entries = [
        Entry(
            name=loaded.name,
            path=loaded.entry.path,
            boxes=detector.detect(loaded.picture, min_score),
            stated_size=(loaded.picture.width, loaded.picture.height),
            stated_id=loaded.entry.stated_id,
        )
        for loaded in reader
    ]
    ids = {name.casefold(): number for name, number in listing.classes.items()}
    classes = {
        name: ids.setdefault(name.casefold(), max(ids.values(), default=0) + 1) for name in detector.card.classes
    }
    info = {"camera": camera.name, "version": chosen.number, "skipped": [one.model_dump() for one in reader.skipped]}
    return coco_document(entries, classes) | {"info": info}
