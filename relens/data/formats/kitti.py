"""KITTI's text files, one for each image."""

import re

from relens.data.entries import Listing
from relens.data.formats.data_set import DataSet

DONT_CARE = "DontCare"
_NUMBER = r"\s+[-+]?[0-9.]+(?:e[-+]?[0-9]+)?"
_LINE = re.compile(rf"([^\s0-9].*?)((?:{_NUMBER}){{14,15}})", re.IGNORECASE)  # A fifteenth number is a score.


def read(data: DataSet) -> Listing | None:
    files = [file for file in data.with_suffix(".txt") if file.parent.name.lower() != "calib"]
    images = {file: data.image_beside(file) for file in files}
    first = next((lines[0][1] for file, image in images.items() if image and (lines := data.lines(file))), "")
    if not _LINE.fullmatch(first):
        return None
    labelled, folders = {}, {file.parent for file, image in images.items() if image}
    for file, image in images.items():
        if image is None:
            if file.parent in folders:
                data.set_aside(file, "there is no image for these labels")
            continue
        boxes = []
        for number, line in data.lines(file):
            if not (found := _LINE.fullmatch(line)):
                raise data.problem(file, "a KITTI line is a class and then 14 numbers", number)
            xyxy = data.numbers(found[2].split()[3:7], file, number)
            boxes += data.boxes(file, f"line {number}", xyxy, found[1], crowd=found[1] == DONT_CARE)
        labelled[file] = data.entry(image, boxes)
    return data.listing("kitti", data.paired(labelled))
