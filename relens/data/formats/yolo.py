"""YOLO's text files, as Ultralytics, Roboflow and Darknet save them: one for each image, in shares of its size."""

from pathlib import Path
from typing import Any

import yaml

from relens.data.entries import Listing
from relens.data.formats.data_set import NAME_LISTS, DataSet
from relens.data.records import Box

_MOST = 1.5  # A box may stand a little past the edge.


def read(data: DataSet) -> Listing | None:
    files = [file for file in data.with_suffix(".txt") if file.name.lower() not in NAME_LISTS]
    images = {file: image for file in files if (image := data.image_beside(file))}
    first = next((lines[0][1] for file in images if (lines := data.lines(file))), "")
    if not first[:1].isdigit():
        return None
    names, has_keypoints = _names(data)
    labelled = {}
    for file, image in images.items():
        boxes = [box for line in data.lines(file) for box in _boxes(data, file, *line, names, has_keypoints)]
        labelled[file] = data.entry(image, boxes, relative=True)
    folders = {file.parent for file in images}
    for file in files:
        if file not in images and file.parent in folders and any(line[0].isdigit() for _, line in data.lines(file)[:1]):
            data.set_aside(file, "there is no image for these labels")
    return data.listing("yolo", data.paired(labelled), names.values())


def _boxes(data: DataSet, file: Path, number: int, line: str, names: dict[int, str], has_keypoints: bool) -> list[Box]:
    label, *values = data.numbers(line.split()[: 5 if has_keypoints else None], file, number)
    if len(values) in (4, 5):  # A fifth is a score.
        x, y, width, height = values[:4]
        values = [x - width / 2, y - height / 2, x + width / 2, y + height / 2] if min(width, height) > 0 else [x, y]
    elif len(values) < 6 or len(values) % 2:
        raise data.problem(file, "a YOLO line is a class and then four numbers, or a polygon's corners", number)
    if max(map(abs, values)) > _MOST:
        raise data.problem(file, "these look like pixels, but YOLO's coordinates run from 0 to 1", number)
    if label < 0 or not label.is_integer() or (names and label not in names):
        raise data.problem(file, f"the class {label:g} is not among the data set's {len(names)} names", number)
    return data.boxes(file, f"line {number}", values, names.get(int(label), str(int(label))))


def _names(data: DataSet) -> tuple[dict[int, str], bool]:
    """The classes by number, and whether keypoints follow each box. With no list, a class's name is its number."""
    found: dict[Path, tuple[dict[int, str], bool]] = {}
    for file in [*data.descriptions, *data.above]:
        if file.suffix.lower() in (".yaml", ".yml"):
            if "names" in (settings := _settings(data, file)):
                names = data.parsed(settings["names"], list[Any] | dict[int, Any], file, "a YOLO data set")  # type: ignore
                pairs = names.items() if isinstance(names, dict) else enumerate(names)
                found[file] = {number: str(name).strip() for number, name in sorted(pairs)}, "kpt_shape" in settings
        elif file.suffix.lower() != ".data":
            found[file] = dict(enumerate(line for _, line in data.lines(file))), False
    if data.described_by in found:
        return found[data.described_by]
    files = list(found)
    files = [file for file in files if file not in data.above] or files
    for other in files[1:]:
        if found[other][0] != found[files[0]][0]:
            raise data.problem(other, f"{data.volume.shown(files[0])} lists other classes; name the one to use")
    return found[files[0]] if files else ({}, False)


def _settings(data: DataSet, file: Path) -> dict[str, Any]:
    try:
        settings = yaml.load(data.read(file), yaml.BaseLoader)  # A class called "no" or "007" stays text.
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        raise data.problem(file, "it is not valid YAML", mark and mark.line + 1) from None
    return settings if isinstance(settings, dict) else {}
