"""One small data set, written in every format and as people really save it."""

import json
import shutil
import zipfile
from pathlib import Path

import pytest
from PIL import Image

from relens.data.inspection import inspect
from relens.data.listing import in_classes, list_input, list_labelled
from relens.data.reading import Reader
from relens.errors import InputError
from relens.evaluation.files import evaluate
from relens.store.bucket import Bucket

WIDTH, HEIGHT, CLASSES = 200, 100, ["car", "big truck"]
FRAMES = {
    "Straße 1": [("car", 20, 10, 60, 40), ("big truck", 100, 50, 200, 100)],
    "b.2": [("car", 0, 0, 50, 25)],
    "empty": [],
}


def save(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text if isinstance(text, str) else json.dumps(text, ensure_ascii=False, indent=1), encoding="utf-8")


def images(folder, suffix=".JPG"):
    folder.mkdir(parents=True, exist_ok=True)
    for name in FRAMES:
        Image.new("RGB", (WIDTH, HEIGHT)).save(folder / f"{name}{suffix}")


def corners(left, top, right, bottom):
    return [[left, top], [right, top], [right, bottom], [left, bottom]]


def coco(root, polygons=False):
    images(root / "images/train")
    boxes = [(number, label, box) for number, found in enumerate(FRAMES.values()) for label, *box in found]
    annotations = [
        {"id": index, "image_id": image, "category_id": 7 * CLASSES.index(label)}
        | {"segmentation": [[value for corner in corners(*box) for value in corner]]}
        | ({} if polygons else {"bbox": [*box[:2], box[2] - box[0], box[3] - box[1]]})
        for index, (image, label, box) in enumerate(boxes)
    ]
    listed = [{"id": number, "file_name": f"D:\\old\\{name}.jpg"} for number, name in enumerate(FRAMES)]
    categories = [{"id": 7 * number, "name": name} for number, name in enumerate(CLASSES)]
    save(
        root / "annotations/instances_train.json",
        {"images": listed, "annotations": annotations, "categories": categories},
    )
    return root / "annotations/instances_train.json"


def yolo_labels(folder, polygons=False):
    for name, boxes in FRAMES.items():
        lines = []
        for label, left, top, right, bottom in boxes:
            points = corners(left, top, right, bottom)
            points = points if polygons else [[(left + right) / 2, (top + bottom) / 2], [right - left, bottom - top]]
            lines.append(" ".join([str(CLASSES.index(label)), *(f"{x / WIDTH} {y / HEIGHT}" for x, y in points)]))
        if lines:
            save(folder / f"{name}.txt", "\n".join(lines))


def ultralytics(root):
    images(root / "images/train"), yolo_labels(root / "labels/train")
    save(root / "cars.yaml", "path: /gone\ntrain: images/train\nnames:\n  0: car\n  1: big truck\n")
    return root / "cars.yaml"


def roboflow(root):
    images(root / "train/images"), yolo_labels(root / "train/labels", polygons=True)
    save(root / "data.yaml", "train: ../train/images\nnames: [car, big truck]\n"), save(root / "README.txt", "1 set")
    return root / "train"


def darknet(root):
    images(root / "obj"), yolo_labels(root / "obj")
    save(root / "obj.names", "\n".join(CLASSES)), save(root / "train.txt", "data/obj/b.2.JPG")
    return root / "obj.names"


def voc(root):
    images(root / "JPEGImages")
    for name, boxes in FRAMES.items():
        objects = "".join(
            f"<object><name>{label}</name><bndbox><xmin>{left}</xmin><xmax>{right + 3 * (right == WIDTH)}</xmax>"
            f"<ymin>{top}</ymin><ymax>{bottom}</ymax></bndbox></object>\n"
            for label, left, top, right, bottom in boxes
        )
        save(root / f"Annotations/{name}.xml", f"<annotation><filename>renamed.jpg</filename>\n{objects}</annotation>")
    return root / "Annotations"


def kitti(root):
    images(root / "training/image_2", ".png")
    for name, boxes in FRAMES.items():
        lines = [f"{label} 0.0 0 -1 {' '.join(map(str, box))} -1 -1 -1 -1000 -1000 -1000 -10" for label, *box in boxes]
        save(root / f"training/label_2/{name}.txt", "\n".join(lines))
        save(root / f"training/calib/{name}.txt", "P0: 1 2 3")
    return root / "training/label_2"


def cvat(root):
    images(root / "images")
    shape = '<box label="{}" xtl="{}" ytl="{}" xbr="{}" ybr="{}"/>'
    listed = [
        f'<image name="{name}.JPG" width="200" height="100">{"".join(shape.format(*box) for box in boxes)}</image>\n'
        for name, boxes in FRAMES.items()
    ]
    save(root / "annotations.xml", f"<annotations>{''.join(listed)}</annotations>")
    return root / "annotations.xml"


def bdd100k(root):
    images(root / "images/100k/train")
    sides = "x1", "y1", "x2", "y2"
    frames = [
        {
            "name": f"{name}.JPG",
            "labels": [{"category": box[0], "box2d": dict(zip(sides, box[1:], strict=True))} for box in boxes] or None,
        }
        for name, boxes in FRAMES.items()
    ]
    save(root / "labels/det_20/det_train.json", frames)
    return root / "labels/det_20/det_train.json"


def cityscapes(root):
    images(root / "leftImg8bit/train/ulm", "_leftImg8bit.png"), images(root / "gtFine/train/ulm", "_gtFine_color.png")
    for name, boxes in FRAMES.items():
        objects = [{"label": label, "polygon": corners(*box)} for label, *box in boxes]
        labels = {"imgHeight": HEIGHT, "imgWidth": WIDTH, "objects": objects}
        save(root / f"gtFine/train/ulm/{name}_gtFine_polygons.json", labels)
    return root


WRITERS = {
    "coco": coco,
    "coco polygons": lambda root: coco(root, polygons=True),
    "yolo ultralytics": ultralytics,
    "yolo roboflow": roboflow,
    "yolo darknet": darknet,
    "voc": voc,
    "kitti": kitti,
    "cvat": cvat,
    "bdd100k": bdd100k,
    "cityscapes": cityscapes,
}


def read(path):
    reader = Reader(list_input(path), 64, "")
    found = {one.entry.path.stem.removesuffix("_leftImg8bit"): one.boxes for one in reader}
    assert reader.skipped == []
    return {name: [(box.label, *box.xyxy) for box in boxes] for name, boxes in found.items()}


@pytest.mark.parametrize("kind", WRITERS)
def test_each_format_gives_the_same_boxes_however_it_is_saved_or_named(tmp_path, kind, bucket):
    root = tmp_path / "my set"
    labels = WRITERS[kind](root)
    assert list_input(root).format == kind.split()[0]
    assert read(root) == read(labels) == FRAMES

    for file in [file for file in root.rglob("*") if file.is_file()]:
        if file.suffix.lower() not in (".jpg", ".png"):
            file.write_bytes(b"\xef\xbb\xbf" + file.read_bytes().replace(b"\n", b"\r\n\r\n") + b"\r\n")
        save(root / "__MACOSX" / file.name, "junk"), save(file.with_name(".DS_Store"), "junk")
        Bucket(bucket).upload(str(file.relative_to(root)), file)
    archive = shutil.make_archive(tmp_path / "set", "zip", tmp_path, "my set")
    assert read(root) == read(archive) == read(bucket) == FRAMES
    assert read(f"{bucket}/{labels.relative_to(root)}".removesuffix("/.")) == FRAMES


def edit(file, old, new):
    assert old in file.read_text()
    file.write_text(file.read_text().replace(old, new))


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("0 40 25 40 30", "b.2.txt, line 2: these look like pixels"),
        ("0 0,5 0,5 0,1 0,1", "line 2: '0,5' is not a number"),
        ("0 0.5 0.5 nan 0.1", "line 2: 'nan' is not a number"),
        ("2 0.5 0.5 0.1 0.1", "line 2: the class 2 is not among"),
        ("0 0.5 0.5", "line 2: a YOLO line is"),
    ],
)
def test_an_ambiguous_yolo_line_is_named(tmp_path, line, message):
    ultralytics(tmp_path)
    save(tmp_path / "labels/train/b.2.txt", f"0 0.5 0.5 0.1 0.1\n{line}")
    with pytest.raises(InputError, match=message):
        inspect(tmp_path)


def test_nothing_is_dropped_silently(tmp_path):
    ultralytics(tmp_path), images(tmp_path / "images/unlabelled")
    save(tmp_path / "labels/train/b.2.txt", "0 0.5 0.5 0 0.1\n0 1.2 0.5 0.1 0.1")
    save(tmp_path / "labels/train/orphan.txt", "0 0.5 0.5 0.1 0.1")
    found = inspect(tmp_path)
    assert (found.images, found.classes) == (3, {"car": 1, "big truck": 1})
    assert sorted((Path(one.path).name, one.reason) for one in found.skipped) == [
        ("b.2.JPG", "a box of car lies outside the image"),
        ("b.2.txt", "line 1 is a box with no area"),
        ("orphan.txt", "there is no image for these labels"),
        ("unlabelled", "none of the 3 images in this folder has labels"),
    ]


def test_an_empty_file_of_labels_does_not_pass_for_an_empty_road(tmp_path):
    save(voc(tmp_path / "voc") / "b.2.xml", "")
    with pytest.raises(InputError, match=r"b\.2\.xml: it is empty"):
        inspect(tmp_path / "voc")
    save(cityscapes(tmp_path / "city") / "gtFine/train/ulm/b.2_gtFine_polygons.json", "")
    found = inspect(tmp_path / "city")
    assert (found.images, [one.reason for one in found.skipped]) == (2, ["the file is empty"])


def test_difficult_group_and_dont_care_boxes_are_crowds(tmp_path):
    voc(tmp_path / "voc"), kitti(tmp_path / "kitti"), cityscapes(tmp_path / "city")
    edit(tmp_path / "voc/Annotations/b.2.xml", "</name>", "</name><difficult>1</difficult>")
    edit(tmp_path / "kitti/training/label_2/b.2.txt", "car", "DontCare")
    edit(tmp_path / "city/gtFine/train/ulm/b.2_gtFine_polygons.json", "car", "cargroup")
    for name, crowds in ("voc", ["car"]), ("kitti", ["big truck", "car"]), ("city", ["car"]):
        listing = list_labelled(tmp_path / name, {})
        assert [box.label for entry in listing.entries for box in entry.boxes if box.crowd] == crowds
        assert sorted(listing.classes) == sorted(CLASSES)


def test_cvat_tracks_and_turned_boxes(tmp_path):
    for number in range(3):
        Image.new("RGB", (WIDTH, HEIGHT)).save(tmp_path / f"frame_{number:06}.PNG")
    box = '<box frame="{}" outside="{}" rotation="{}" xtl="40" ytl="40" xbr="80" ybr="60"/>'
    track = box.format(0, 0, 0) + box.format(1, 0, 90) + box.format(2, 1, 0)
    save(tmp_path / "annotations.xml", f'<annotations><track label="car">{track}</track></annotations>')
    assert list(read(tmp_path).values()) == [[("car", 40, 40, 80, 60)], [("car", 50, 30, 70, 70)], []]


def test_labels_alone_are_counted_and_said_to_be_alone(tmp_path):
    labels = bdd100k(tmp_path)
    shutil.rmtree(tmp_path / "images")
    found = inspect(labels)
    assert (found.images, found.boxes) == (3, 3) and "none of its images" in found.skipped[0].reason


def test_a_holdout_class_that_matches_nothing_suggests_the_map(tmp_path):
    with pytest.raises(InputError, match=r"data.classes: \{big truck: Truck\}"):
        in_classes(list_labelled(ultralytics(tmp_path), {}), ["CAR", "Truck"])


def test_any_format_can_be_the_truth(tmp_path):
    file = coco(tmp_path / "coco")
    found = json.loads(file.read_text())
    save(file, found | {"annotations": [one | {"score": 1} for one in found["annotations"]]})
    assert evaluate(ultralytics(tmp_path / "yolo"), file).map == pytest.approx(1)


def test_the_contact_sheet_shows_the_boxes_where_they_are(tmp_path):
    inspect(ultralytics(tmp_path / "set"), tmp_path / "sheet.png")
    with Image.open(tmp_path / "sheet.png") as sheet:
        assert sheet.getpixel((48, 18 + 60)) == (0x56, 0xB4, 0xE9) and sheet.getpixel((90, 18 + 60)) == (0, 0, 0)


def test_a_zip_stays_in_its_folder_and_within_its_limits(tmp_path, monkeypatch):
    images(tmp_path / "in")
    (tmp_path / "temporary").mkdir()
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path / "temporary"))
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        for name in "../../out.jpg", "..\\..\\back.jpg", f"{tmp_path}/root.jpg":
            archive.writestr(name, (tmp_path / "in/empty.JPG").read_bytes())
    assert inspect(tmp_path / "a.zip").images == 3
    assert sorted(file.name for file in tmp_path.iterdir()) == ["a.zip", "in", "temporary"]

    with zipfile.ZipFile(tmp_path / "a.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("zeros.jpg", bytes(70 << 20))
    with pytest.raises(InputError, match="more than 100 times"):
        inspect(tmp_path / "a.zip")
    (tmp_path / "a.zip").write_bytes((tmp_path / "a.zip").read_bytes()[:-30])
    with pytest.raises(InputError, match="Cannot unpack"):
        inspect(tmp_path / "a.zip")
