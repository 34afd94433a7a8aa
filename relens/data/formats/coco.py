"""COCO JSON files, read and written."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from pydantic import AliasChoices, Field

from relens.data.entries import Entry, Listing
from relens.data.files import name_under
from relens.data.formats.data_set import DataSet, Record
from relens.data.records import Box
from relens.errors import InputError

_Id = Field(union_mode="left_to_right")  # 7 and "7" are one id.


class _Image(Record):
    id: int | str = _Id
    file_name: str
    width: int | None = None
    height: int | None = None


class _Annotation(Record):
    image_id: int | str = _Id
    category_id: int
    bbox: tuple[float, float, float, float] | tuple[()] | None = Field(None, union_mode="left_to_right")
    segmentation: Any = None
    iscrowd: bool | None = Field(None, validation_alias=AliasChoices("iscrowd", "is_crowd"))
    score: float | None = None


class _Category(Record):
    id: int
    name: str = Field(pattern=r"\S")


class _Coco(Record):
    images: list[_Image]
    annotations: list[_Annotation]
    categories: list[_Category]


def read(data: DataSet) -> Listing | None:
    """The files of a folder are merged by class name. A single file keeps its ids."""
    files = data.json_files(b'"file_name"', b'"image_id"', b'"categories"')
    entries, classes = [], dict[str, int]()
    listed_by: dict[Path, Path] = {}
    for file in files:
        listing = parse_coco(data, data.json(file), file)
        if not listing.entries:
            raise InputError(f"{data.volume.shown(file)} lists no images.")
        for entry in listing.entries:
            entry = replace(entry, path=data.image_named(entry.name, file))
            if listed_by.setdefault(entry.path, file) != file:
                raise data.problem(file, f"{data.volume.shown(listed_by[entry.path])} labels {entry.name} too")
            if not data.is_file:
                entry = replace(entry, name=str(Path(name_under(data.path, file.parent), entry.name)), stated_id=None)
            entries.append(entry)
        classes |= listing.classes
    if not files:
        return None
    return Listing("coco", entries, classes, data.skipped) if data.is_file else data.listing("coco", entries, classes)


def parse_coco(data: DataSet, document: Any, file: Path) -> Listing:
    """The images and boxes of a COCO document. Each entry's path is as the file states it."""
    shown = data.volume.shown(file)
    if not isinstance(document, dict):
        raise InputError(f"{shown} is not a COCO data set: it has no images, annotations and categories.")
    coco = data.parsed(document, _Coco, file, "a COCO data set")
    names = {category.id: category.name.strip() for category in sorted(coco.categories, key=lambda one: one.id)}
    boxes: dict[int | str, list[Box]] = {image.id: [] for image in coco.images}
    if len(boxes) < len(coco.images):
        raise InputError(f"{shown} gives two images the same id, so their boxes cannot be told apart.")
    if any(names[category.id] != category.name.strip() for category in coco.categories):
        raise InputError(f"{shown} gives two categories the same id, so their boxes cannot be told apart.")
    for index, annotation in enumerate(coco.annotations):
        where = f"annotations[{index}]"
        if annotation.category_id not in names:
            raise InputError(f"{where} in {shown} has the unlisted category {annotation.category_id}.")
        if annotation.image_id not in boxes:
            data.set_aside(file, f"{where} is for the unlisted image {annotation.image_id}")
            continue
        points, label = _points(data, annotation, file, where), names[annotation.category_id]
        for box in data.boxes(file, where, points, label, bool(annotation.iscrowd)):
            boxes[annotation.image_id].append(box if annotation.score is None else box._replace(score=annotation.score))
    if any(boxes.values()) and all(max(box.xyxy) <= 1.5 for found in boxes.values() for box in found):
        raise InputError(
            f"The boxes in {shown} are fractions of the image, but COCO's are x, y, width and height in pixels."
        )
    entries = [
        Entry(
            name=image.file_name,
            path=file.parent / image.file_name,
            boxes=tuple(boxes[image.id]),
            stated_size=(image.width, image.height) if image.width and image.height else None,
            stated_id=image.id,
            volume=data.volume,
        )
        for image in coco.images
    ]
    return Listing("coco", entries, {name: number for number, name in names.items()}, data.skipped)


def _points(data: DataSet, annotation: _Annotation, file: Path, where: str) -> list[float]:
    if annotation.bbox and (any(annotation.bbox) or not annotation.segmentation):
        x, y, width, height = annotation.bbox
        return [x, y, x + max(0, width), y + max(0, height)]
    if not annotation.segmentation or not isinstance(annotation.segmentation, list):
        raise data.problem(file, f"{where} has neither a bbox nor a polygon")
    polygons = data.parsed(annotation.segmentation, list[list[float]], file, f"COCO at {where}.segmentation")
    return [value for polygon in polygons for value in polygon]


def coco_document(entries: Iterable[Entry], classes: Mapping[str, int]) -> dict[str, Any]:
    """A COCO data set. Entries with no id of their own are numbered from 1."""
    images: list[dict[str, Any]] = []
    annotations: list[dict[str, Any]] = []
    for number, entry in enumerate(entries, start=1):
        image_id = number if entry.stated_id is None else entry.stated_id
        width, height = entry.stated_size or (0, 0)
        images.append({"id": image_id, "file_name": entry.name, "width": width, "height": height})
        for (left, top, right, bottom), label, crowd, score in entry.boxes:
            annotation = {
                "id": len(annotations) + 1,
                "image_id": image_id,
                "category_id": classes[label],
                "bbox": [left, top, round(right - left, 8), round(bottom - top, 8)],
                "area": round((right - left) * (bottom - top), 8),
                "iscrowd": int(crowd),
            }
            annotations.append(annotation if score is None else annotation | {"score": score})
    categories = [{"id": number, "name": name} for name, number in classes.items()]
    return {"info": {}, "images": images, "annotations": annotations, "categories": categories}
