"""CVAT's XML, for images or for a video whose frames were saved with it."""

import math
import re
from collections import defaultdict
from pathlib import Path
from xml.etree.ElementTree import Element

from relens.data.entries import Entry, Listing
from relens.data.formats.data_set import DataSet
from relens.data.records import Box


def read(data: DataSet) -> Listing | None:
    entries, classes, found = [], [], False
    for file in data.with_suffix(".xml"):
        if (document := data.xml(file, "annotations")) is None:
            continue
        found = True
        classes += [name.text.strip() for name in document.iterfind("meta//label/name") if name.text]
        for image in document.findall("image"):
            name = image.get("name", "")
            boxes = [box for shape in image for box in _boxes(data, file, name, shape, shape.get("label", ""))]
            width, height = data.numbers([image.get("width", "0"), image.get("height", "0")], file)
            path, size = data.image_named(name, file, image.get("subset", "")), (int(width), int(height))
            entries.append(data.entry(path, boxes, stated_size=size if all(size) else None))
        if document.find("track") is not None:
            entries += _frames(data, file, document)
    return data.listing("cvat", entries, classes) if found else None


def _frames(data: DataSet, file: Path, document: Element) -> list[Entry]:
    boxes: dict[int, list[Box]] = defaultdict(list)
    for track in document.findall("track"):
        for shape in track:
            if shape.get("outside") != "1":
                frame = int(data.numbers([shape.get("frame")], file)[0])
                boxes[frame] += _boxes(data, file, f"frame {frame}", shape, track.get("label", ""))
    images = [
        (int(found[1]), image)
        for image in data.images
        if (found := re.fullmatch(r"frame_([0-9]+)", image.stem)) and image.is_relative_to(file.parent)
    ]
    if not images or len(dict(images)) < len(images):
        raise data.problem(file, "its tracks need the frames of one video; export one task, and save its images")
    return [data.entry(image, boxes[number]) for number, image in images]


def _boxes(data: DataSet, file: Path, where: str, shape: Element, label: str) -> list[Box]:
    def values(*names: str) -> list[float]:
        return data.numbers(map(shape.get, names), file)

    if shape.tag == "box":
        left, top, right, bottom = values("xtl", "ytl", "xbr", "ybr")
        angle = math.radians(data.numbers([shape.get("rotation", "0")], file)[0])
        cos, sin, width, height = abs(math.cos(angle)), abs(math.sin(angle)), right - left, bottom - top
        wider, taller = (width * cos + height * sin - width) / 2, (width * sin + height * cos - height) / 2
        points = [left - wider, top - taller, right + wider, bottom + taller]
    elif shape.tag == "polygon":
        points = data.numbers(re.split(r"[,;]", shape.get("points", "")), file)
    elif shape.tag == "mask":
        left, top, width, height = values("left", "top", "width", "height")
        points = [left, top, left + width, top + height]
    else:
        data.set_aside(file, f"{where} has a shape that is not a box, a polygon or a mask: {shape.tag}")
        return []
    return data.boxes(file, f"a {shape.tag} in {where}", points, label)
