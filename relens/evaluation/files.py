"""Scoring a file of detections against a file of true boxes."""

from dataclasses import replace
from pathlib import Path

from relens.data.files import NameIndex
from relens.data.formats import class_folders
from relens.data.formats.coco import parse_coco
from relens.data.formats.data_set import DataSet
from relens.data.listing import list_input
from relens.data.reading import Reader
from relens.data.records import Box
from relens.data.volumes import locate
from relens.errors import InputError
from relens.evaluation.metrics import Metrics, measure
from relens.progress import note


def evaluate(truth: str | Path, detections: str | Path) -> Metrics:
    """`detections` is a COCO data set with a score for each box, or a COCO results list in the truth's ids.

    Data sets are matched by file name and class name, so their ids need not agree.
    """
    true, data = list_input(truth), DataSet(*locate(detections))
    file = data.path
    if not true.classes or true.format == class_folders.FORMAT:
        raise InputError(f"{truth} has no boxes.")
    if true.entries and true.entries[0].relative:  # Only the images can say what such boxes are in pixels.
        reader = Reader(true, 64, "Reading the truth")
        true = replace(true, entries=[replace(one.entry, boxes=one.boxes) for one in reader], skipped=reader.skipped)
    document = data.json(file)
    if isinstance(document, list):
        images = [{"id": entry.stated_id, "file_name": entry.name} for entry in true.entries]
        categories = [{"id": number, "name": name} for name, number in true.classes.items()]
        document = {"images": images, "annotations": document, "categories": categories}
    found = parse_coco(data, document, file)
    for skipped in true.skipped + found.skipped:
        note(f"Set aside in {skipped.path}: {skipped.reason}.")

    # The COCO tools break ties in score by image id.
    true.entries.sort(key=lambda entry: entry.stated_id if isinstance(entry.stated_id, int) else 0)
    index = NameIndex([entry.name for entry in true.entries])
    matched: dict[int, tuple[Box, ...]] = {}
    for entry in found.entries:
        if any(box.score is None for box in entry.boxes):
            raise InputError(f"{file} has a box with no score, in {entry.name}.")
        numbers = index.find(entry.name)
        if len(numbers) > 1 or matched.keys() & numbers:
            raise InputError(f"The name {entry.name} does not tell which of the truth's images it is.")
        matched.update(dict.fromkeys(numbers, entry.boxes))
    if not matched:
        raise InputError(f"No image in {file} has the name of an image in {truth}.")
    if extra := len(found.entries) - len(matched):
        note(f"{extra} images in the detections are not in the truth, and were left out.")
    if missing := len(true.entries) - len(matched):
        note(f"{missing} images in the truth are not in the detections, so their boxes count as missed.")
    return measure([one.boxes for one in true.entries], [matched.get(one, ()) for one in range(len(true.entries))])
