"""Cityscapes' polygons, one JSON file for each image."""

from collections import defaultdict
from pathlib import Path

from relens.data.entries import Listing
from relens.data.files import folded
from relens.data.formats.data_set import DataSet, Record

_SCENERY = {
    *("unlabeled", "ego vehicle", "rectification border", "out of roi", "static", "dynamic", "ground", "road"),
    *("sidewalk", "parking", "rail track", "building", "wall", "fence", "guard rail", "bridge", "tunnel", "pole"),
    *("polegroup", "traffic light", "traffic sign", "vegetation", "terrain", "sky", "license plate"),
}


class _Object(Record):
    label: str
    polygon: list[tuple[float, float]]
    deleted: bool = False


class _Labels(Record):
    imgWidth: int
    imgHeight: int
    objects: list[_Object]


def read(data: DataSet) -> Listing | None:
    files = data.json_files(b'"imgHeight"')
    if not files:
        return None
    images: dict[str, list[Path]] = defaultdict(list)  # The foggy set has three for each file of labels.
    for image in data.images:
        if "_gt" not in image.stem:
            images[folded(image.stem).partition("_leftimg8bit")[0]].append(image)
    entries, scenery = [], 0
    for file in files:
        labels, boxes = data.parsed(data.json(file), _Labels, file, "in Cityscapes' format"), []
        for number, one in enumerate(labels.objects):
            if one.label in _SCENERY:
                scenery += 1
            elif not one.deleted:
                points, label = [value for point in one.polygon for value in point], one.label.removesuffix("group")
                boxes += data.boxes(file, f"objects[{number}]", points, label, crowd=label != one.label)
        found = images[folded(file.stem).partition("_gt")[0]]
        if file.parent.parent.name == "test" and not boxes:
            data.set_aside(file, "Cityscapes withholds the labels of its test images")
        elif not found:
            data.set_aside(file, "there is no image for these labels")
        else:
            entries += [data.entry(image, boxes, stated_size=(labels.imgWidth, labels.imgHeight)) for image in found]
    if scenery:
        data.set_aside(data.path, f"{scenery} polygons are of the road, the sky and other scenery")
    return data.listing("cityscapes", entries)
