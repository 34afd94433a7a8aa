"""Scoring a file of detections against true boxes."""

import itertools
import json
from dataclasses import replace
from pathlib import Path

import msgspec
import numpy as np

from relens.data.entries import Listing
from relens.data.files import NameIndex
from relens.data.formats import class_folders
from relens.data.formats.data_set import DataSet
from relens.data.listing import list_input
from relens.data.reading import Reader
from relens.data.volumes import locate
from relens.errors import InputError
from relens.evaluation.metrics import Found, Metrics, measure
from relens.progress import note


class _Detection(msgspec.Struct, gc=False):
    image_id: int | str
    category_id: int
    bbox: tuple[float, float, float, float]
    score: float | None = None


class _Image(msgspec.Struct):
    id: int | str | None
    file_name: str


class _Category(msgspec.Struct):
    id: int
    name: str


class _Detections(msgspec.Struct):
    images: list[_Image]
    annotations: list[_Detection]
    categories: list[_Category]


def evaluate(truth: str | Path, detections: str | Path) -> Metrics:
    """`detections` is a COCO data set with a score for each box, or a COCO results list in the truth's ids.

    Data sets are matched by file name and class name, so their ids need not agree.
    """
    true = list_input(truth)
    if not true.classes or true.format == class_folders.FORMAT:
        raise InputError(f"{truth} has no boxes.")
    if true.entries[0].relative:  # Only the images can say what such boxes are in pixels.
        reader = Reader(true, 64, "Reading the truth")
        true = replace(true, entries=[replace(one.entry, boxes=one.boxes) for one in reader], skipped=reader.skipped)
    for skipped in true.skipped:
        note(f"Set aside in {skipped.path}: {skipped.reason}.")
    # The COCO tools break ties in score by image id.
    true.entries.sort(key=lambda entry: entry.stated_id if isinstance(entry.stated_id, int) else 0)
    found = _read(detections, true)
    return measure([one.boxes for one in true.entries], _columns(found, _frames(found, true, detections), detections))


def _read(file: str | Path, true: Listing) -> _Detections:
    data = DataSet(*locate(file))
    text = data.read(data.path)
    try:
        found = msgspec.json.decode(
            text.decode(json.detect_encoding(text)), type=_Detections | list[_Detection], strict=False
        )
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise InputError(f"{file} is not a COCO data set or results list ({error}).") from None
    if isinstance(found, _Detections):
        return found
    if true.entries[0].stated_id is None:
        raise InputError(f"{file} names images by id, so the truth must be one COCO file.")
    images = [_Image(entry.stated_id, entry.name) for entry in true.entries]
    return _Detections(images, found, [_Category(number, name) for name, number in true.classes.items()])


def _frames(found: _Detections, true: Listing, file: str | Path) -> dict[str, int]:
    """For each image's id, its index in the truth or else -1."""
    index, frames, matched = NameIndex([entry.name for entry in true.entries]), {}, set[int]()
    for image in found.images:
        numbers = index.find(image.file_name)
        if len(numbers) > 1 or not matched.isdisjoint(numbers) or str(image.id) in frames:
            raise InputError(f"The name and id of {image.file_name} do not tell which of the truth's images it is.")
        frames[str(image.id)] = numbers[0] if numbers else -1
        matched.update(numbers)
    if not matched:
        raise InputError(f"No image in {file} has the name of an image in the truth.")
    if extra := len(found.images) - len(matched):
        note(f"{extra} images in the detections are not in the truth, and were left out.")
    if missing := len(true.entries) - len(matched):
        note(f"{missing} images in the truth are not in the detections, so their boxes count as missed.")
    return frames


def _columns(found: _Detections, frames: dict[str, int], file: str | Path) -> Found:
    boxes, classes = found.annotations, {one.id: number for number, one in enumerate(found.categories)}
    numbers = np.array([frames.get(str(one.image_id), -2) for one in boxes], dtype=int)
    labels = np.array([classes.get(one.category_id, -1) for one in boxes], dtype=int)
    scores = np.array([one.score for one in boxes], dtype=float)
    xywh = np.fromiter(itertools.chain.from_iterable(one.bbox for one in boxes), float).reshape(-1, 4)
    problems = {
        "has no score": ~np.isfinite(scores),
        "is for an image that is not listed": numbers == -2,
        "is of a category that is not listed": labels < 0,
        "has a coordinate that is not a number": ~np.isfinite(xywh).all(axis=1),
    }
    for problem, rows in problems.items():
        if rows.any():
            raise InputError(f"Box {rows.argmax()} in {file} {problem}.")
    if len(xywh) and xywh.max() <= 1:
        raise InputError(f"The boxes in {file} are fractions of the image, but COCO's are in pixels.")
    kept = numbers >= 0
    return Found(numbers[kept], xywh[kept], scores[kept], labels[kept], [one.name.strip() for one in found.categories])
