"""The reserved frames that are most worth labelling, as a data set that CVAT imports."""

import json
import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from relens.data.annotated import check_new_folder
from relens.data.entries import Entry
from relens.data.formats.coco import coco_document
from relens.data.records import Box
from relens.data.reserve import stretch_of
from relens.data.snapshot import remains_of
from relens.errors import NotFoundError
from relens.evaluation.holdout import detect_all
from relens.inference.loading import load_version
from relens.inference.suppression import pairwise_iou
from relens.store.ledger import ledger_of
from relens.store.registry import Camera

ANNOTATIONS = "annotations/instances_default.json"
_LEAST_SCORE = 0.15


def suggest(camera: Camera, out: Path, count: int) -> int:
    """Write up to `count` frames with the model's boxes into the new folder `out`, and return how many."""
    check_new_folder(out)
    snapshot = remains_of(camera.store, ledger_of(camera.store, camera.existing().name).reference)
    if snapshot is None:
        raise NotFoundError(f"The camera {camera.name!r} has no reserved footage; adapt it once without a holdout.")
    version = camera.served() or camera.versions()[-1]
    model = load_version(camera.store, version)
    thresholds = dict(zip(model.card.classes, model.card.thresholds, strict=True))
    found = detect_all(model, snapshot, range(len(snapshot)), "Looking at the reserved frames")
    served = [tuple(box for box in boxes if (box.score or 0) >= thresholds[box.label]) for boxes in found]
    worths = list(map(worth, found, served, (frame.boxes for frame in snapshot.frames)))

    entries = []
    for index in most_worthwhile(worths, [stretch_of(frame) for frame in snapshot.frames], count):
        frame = snapshot.frames[index]
        name = f"{re.sub(r'[^A-Za-z0-9]+', '-', frame.clip).strip('-')[-80:]}_{index:06}.jpg"
        path = out / "images/default" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        snapshot.picture(index, max(frame.width, frame.height)).image.save(path, quality=95)
        boxes = tuple(box._replace(score=None) for box in served[index])
        entries.append(Entry(name, path, boxes, (frame.width, frame.height)))
    document = coco_document(entries, {name: number for number, name in enumerate(model.card.classes, start=1)})
    document["info"] = {"description": f"Model-labelled by version {version.number} of {camera.name}."}
    for annotation in document["annotations"]:
        annotation["segmentation"] = []  # CVAT's reader, Datumaro, requires the field.
    (out / ANNOTATIONS).parent.mkdir()
    (out / ANNOTATIONS).write_text(json.dumps(document))
    return len(entries)


def worth(found: Sequence[Box], served: Sequence[Box], reference: Sequence[Box]) -> float:
    """The model's doubt about a frame's boxes, plus one for each reference box that it does not serve."""
    scores = np.array([box.score for box in found if (box.score or 0) >= _LEAST_SCORE])
    missed = 0
    for box in reference:
        ours = np.array([one.xyxy for one in served if one.label == box.label]).reshape(-1, 4)
        missed += not box.crowd and not (pairwise_iou(np.array([box.xyxy]), ours) >= 0.5).any()
    return float((4 * scores * (1 - scores)).sum()) + missed


def most_worthwhile(worths: Sequence[float], stretches: Sequence[int], count: int) -> list[int]:
    """Every stretch gives its best frame before any gives a second, since neighbours show the same vehicles."""
    taken: Counter[int] = Counter()
    turns = {}
    for index in sorted(range(len(worths)), key=lambda index: -worths[index]):
        turns[index] = taken[stretches[index]]
        taken[stretches[index]] += 1
    return sorted(sorted(turns, key=turns.__getitem__)[:count])
