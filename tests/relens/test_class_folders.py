import pytest
import torch
from in_process import started
from PIL import Image

from relens.data.inspection import inspect
from relens.data.snapshot import Snapshot
from relens.errors import InputError
from relens.methods.propagation import propagate_labels
from relens.methods.transferability import nearest_prototypes


def write(folder, *names):
    for number, name in enumerate(names):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        if name.lower().endswith((".jpg", ".png")):
            Image.new("RGB", (40, 30), (20 * number,) * 3).save(folder / name)
        else:
            (folder / name).write_text("0 0.5 0.5 0.1 0.1")
    return str(folder)


def test_class_folders_are_counted_and_stray_files_named(tmp_path):
    write(tmp_path, "car/1.jpg", "car/2.JPG", "cafe\u0301 van/1.png", "car/Thumbs.db", "README.txt", "car/.DS_Store")
    found = inspect(tmp_path)
    assert (found.format, found.images, found.boxes) == ("class folders", 3, 0)
    assert found.classes == {"caf\u00e9 van": 1, "car": 2}
    assert len(found.skipped) == 2


@pytest.mark.parametrize(
    "names",
    [
        ["car/1.jpg"],
        ["car/1.jpg", "bus/1.jpg", "1.jpg"],
        ["train/1.jpg", "Test/1.jpg"],
        ["2027-01-01/1.jpg", "cam_20270102/1.jpg"],
        ["north/1.jpg", "north/1.txt", "south/1.jpg"],
        ["train/car/1.jpg", "train/bus/1.jpg"],
    ],
)
def test_other_folders_are_not_taken_for_classes(tmp_path, names):
    assert inspect(write(tmp_path, *names)).format != "class folders"


def test_the_class_map_applies_and_the_footage_keeps_no_label(store, tmp_path):
    source = write(tmp_path / "in", "Car/1.jpg", "lorry/1.jpg", "person/1.jpg")
    snapshots = started(
        store, "", source, source, None, ["data.classes={lorry: truck, person: null}"], task="classify"
    ).snapshots
    boxes = [frame.boxes for frame in Snapshot(store, snapshots.source).frames]
    assert [(box.label, box.xyxy) for (box,) in boxes] == [("Car", (0, 0, 40, 30)), ("truck", (0, 0, 40, 30))]
    assert not any(frame.boxes for frame in Snapshot(store, snapshots.footage).frames)


def test_the_holdout_is_footage_only_when_the_config_says_so(store, tmp_path):
    source = write(tmp_path / "source", "a/x.txt", "a/y.txt", "a/1.jpg", "b/1.jpg")
    target = write(tmp_path / "target", "a/1.jpg", "b/1.jpg")
    with pytest.raises(InputError, match="Every frame of the footage is also in the holdout"):
        started(store, "", source, target, target, task="classify")
    snapshots = started(store, "", source, target, target, ["data.transductive=true"], task="classify").snapshots
    assert len(Snapshot(store, snapshots.footage)) == 2


def test_boxes_and_class_folders_do_not_mix(store, scenes, tmp_path):
    folders, boxes = write(tmp_path / "in", "car/1.jpg", "bus/1.jpg"), str(scenes.source)
    with pytest.raises(InputError, match="a detector needs boxes"):
        started(store, "", boxes, folders, folders)
    with pytest.raises(InputError, match="a classifier needs class folders"):
        started(store, "", folders, folders, boxes, task="classify")


def test_propagation_sees_through_a_shift_that_misleads_the_prototypes():
    torch.manual_seed(0)
    centres, classes = torch.rand(4, 64), torch.arange(120) % 4
    source, target = (centres[classes] + 0.3 * torch.rand(120, 64) for _ in range(2))
    target = target + 1.5 * centres[0]
    assert (nearest_prototypes(source, classes, source) == classes).all()
    assert (nearest_prototypes(source, classes, target) == classes).float().mean() < 0.5
    assert (propagate_labels(source, classes, target).argmax(1) == classes).all()


@pytest.mark.parametrize("target", [torch.ones(1, 8), torch.ones(3, 8), torch.zeros(9, 8)])
def test_propagation_labels_a_lone_image_and_identical_ones(target):
    shares = propagate_labels(torch.eye(8)[:2], torch.arange(2), target)
    assert shares.sum(1).tolist() == [1] * len(target)
