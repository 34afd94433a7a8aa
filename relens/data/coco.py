"""COCO JSON files, read and written."""

import functools
import json
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from pydantic import AliasChoices, BaseModel, ConfigDict, Field, ValidationError

from relens.data.files import NameIndex, files_under
from relens.data.pictures import IMAGE_SUFFIXES
from relens.data.records import Box, Entry, Listing, Skipped
from relens.errors import InputError, first_problem


class _Record(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False, coerce_numbers_to_str=True)


_Id = Field(union_mode="left_to_right")  # 7 and "7" are one id.


class _Image(_Record):
    id: int | str = _Id
    file_name: str
    width: int | None = None
    height: int | None = None


class _Annotation(_Record):
    image_id: int | str = _Id
    category_id: int
    bbox: tuple[float, float, float, float]
    iscrowd: bool | None = Field(None, validation_alias=AliasChoices("iscrowd", "is_crowd"))
    score: float | None = None


class _Category(_Record):
    id: int
    name: str = Field(pattern=r"\S")


class _Coco(_Record):
    images: list[_Image]
    annotations: list[_Annotation]
    categories: list[_Category]


def load_json(file: Path) -> Any:
    try:
        return json.loads(file.read_bytes())
    except OSError as error:
        raise InputError(f"Cannot read {file}: {error.strerror}.") from None
    except (ValueError, RecursionError) as error:
        raise InputError(f"{file} is not valid JSON: {error}.") from None


def is_coco(file: Path) -> bool:
    """Whether a JSON file is meant as COCO. One that is cut off counts, so that it is reported and not passed over."""
    text = file.read_bytes().replace(b"\0", b"")  # UTF-16's padding
    return b'"file_name"' in text or b'"image_id"' in text


def parse_coco(document: Any, file: Path) -> Listing:
    """The images and boxes of a COCO document. Each entry's path is as the file states it."""
    if not isinstance(document, dict):
        raise InputError(f"{file} is not a COCO data set: it has no images, annotations and categories.")
    try:
        coco = _Coco.model_validate(document)
    except ValidationError as error:
        raise InputError(f"{file} is not a COCO data set ({first_problem(error)}).") from None
    names = {category.id: category.name.strip() for category in sorted(coco.categories, key=lambda one: one.id)}
    boxes: dict[int | str, list[Box]] = {image.id: [] for image in coco.images}
    if len(boxes) < len(coco.images):
        raise InputError(f"{file} gives two images the same id, so their boxes cannot be told apart.")
    if any(names[category.id] != category.name.strip() for category in coco.categories):
        raise InputError(f"{file} gives two categories the same id, so their boxes cannot be told apart.")
    if coco.annotations and all(max(annotation.bbox) <= 1 for annotation in coco.annotations):
        raise InputError(
            f"The boxes in {file} are fractions of the image, but COCO's are x, y, width and height in pixels."
        )
    skipped = []
    for index, annotation in enumerate(coco.annotations):
        x, y, width, height = annotation.bbox
        if annotation.category_id not in names:
            raise InputError(f"annotations[{index}] in {file} has the unlisted category {annotation.category_id}.")
        if annotation.image_id not in boxes:
            reason = f"annotations[{index}] is for the unlisted image {annotation.image_id}"
            skipped.append(Skipped(path=str(file), reason=reason))
        elif width <= 0 or height <= 0:
            skipped.append(Skipped(path=str(file), reason=f"annotations[{index}] is a box with no area"))
        else:
            box = Box((x, y, x + width, y + height), names[annotation.category_id], bool(annotation.iscrowd))
            boxes[annotation.image_id].append(box._replace(score=annotation.score))
    entries = [
        Entry(
            name=image.file_name,
            path=file.parent / image.file_name,
            boxes=tuple(boxes[image.id]),
            stated_size=(image.width, image.height) if image.width and image.height else None,
            stated_id=image.id,
        )
        for image in coco.images
    ]
    return Listing("coco", entries, {name: number for number, name in names.items()}, skipped)


def locate_images(entries: list[Entry], file: Path) -> list[Entry]:
    """Point each entry at its image: where the file says, or else wherever it lies in the data set's folder."""
    root = file.parent.parent if file.parent.name.casefold() in {"annotations", "labels"} else file.parent

    @functools.cache
    def images() -> tuple[list[Path], NameIndex]:
        paths = [path for path in files_under(root) if path.suffix.lower() in IMAGE_SUFFIXES]
        return paths, NameIndex([path.as_posix() for path in paths])

    def located(entry: Entry) -> Entry:
        if entry.path.is_file():
            return entry
        paths, index = images()
        found = [paths[number] for number in index.find(entry.name)]
        if len(found) > 1:  # instances_train.json means the images under train/.
            found = [path for path in found if path.parent.name == file.stem.rpartition("_")[2]] or found
        if len(found) > 1:
            raise InputError(f"The image {entry.name} in {file} could be {found[0]} or {found[1]}.")
        return Entry(entry.name, found[0], entry.boxes, entry.stated_size, entry.stated_id) if found else entry

    return [located(entry) for entry in entries]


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
