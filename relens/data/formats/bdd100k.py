"""BDD100K's JSON: a list of frames, with or without Scalabel's wrapper, or one file for each image."""

from typing import Any

from pydantic import AliasChoices, AliasPath, Field

from relens.data.entries import Listing
from relens.data.formats.data_set import DataSet, Record


class _Box(Record):
    x1: float
    y1: float
    x2: float
    y2: float


class _Label(Record):
    category: str
    box2d: _Box | None = None
    attributes: dict[str, Any] | None = None


class _Frame(Record):
    name: str
    video: str | None = Field(None, validation_alias="videoName")
    labels: list[_Label] | None = Field(
        None, validation_alias=AliasChoices("labels", AliasPath("frames", 0, "objects"))
    )


def read(data: DataSet) -> Listing | None:
    files, entries = data.json_files(b'"box2d"'), []
    for file in files:
        document = data.json(file)
        if isinstance(document, dict):
            document = [document] if "name" in document else document.get("frames")
        lines = 0
        for frame in data.parsed(document, list[_Frame], file, "in BDD100K's format"):
            boxes = []
            for label in frame.labels or []:
                if box := label.box2d:
                    crowd = any((label.attributes or {}).get(name) for name in ("crowd", "ignored"))
                    points = [box.x1, box.y1, box.x2, box.y2]
                    boxes += data.boxes(file, f"a label of {frame.name}", points, label.category, crowd)
                else:
                    lines += 1
            name = frame.name if "." in frame.name else f"{frame.name}.jpg"
            entries.append(data.entry(data.image_named(name, file, frame.video or ""), boxes))
        if lines:
            data.set_aside(file, f"{lines} labels have no box2d, as lanes and drivable areas do not")
    return data.listing("bdd100k", entries) if files else None
