"""Pascal VOC's XML files, one for each image."""

from relens.data.entries import Listing
from relens.data.formats.data_set import DataSet


def read(data: DataSet) -> Listing | None:
    labelled, others, found = {}, [], False
    for file in data.with_suffix(".xml"):
        if (document := data.xml(file, "annotation")) is None:
            others.append(file)
            continue
        found, name = True, (document.findtext("filename") or "").strip()
        image = data.image_beside(file) or data.image_named(name, file)
        if not data.volume.is_file(image):
            data.set_aside(file, "there is no image for these labels")
            continue
        boxes = []
        for number, one in enumerate(document.findall("object"), start=1):
            corners = [one.findtext(f"bndbox/{side}") for side in ("xmin", "ymin", "xmax", "ymax")]
            if not any(corners) and (polygon := one.find("polygon")) is not None:
                corners = [point.text for point in polygon.iter() if point.tag[0] in "xy"]
            difficult = (one.findtext("difficult") or "").strip().lower() in ("1", "true")
            label = one.findtext("name") or ""
            boxes += data.boxes(file, f"object {number}", data.numbers(corners, file), label, difficult)
        width, height = data.numbers([document.findtext(f"size/{side}") or "0" for side in ("width", "height")], file)
        labelled[file] = data.entry(image, boxes, stated_size=(int(width), int(height)) if width and height else None)
    for file in others if found else []:
        if data.image_beside(file):  # Its image would pass for one with no vehicle.
            raise data.problem(file, "it is empty or not a VOC annotation")
    return data.listing("voc", data.paired(labelled)) if found else None
