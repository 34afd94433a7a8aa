from types import SimpleNamespace

import numpy as np
import pytest
import torch
import transformers
from PIL import Image
from torchvision.ops import box_convert

from relens.config import load_config
from relens.data.labels import Labels, dump_labels, load_labels
from relens.data.listing import list_footage
from relens.data.pictures import fit
from relens.data.reading import Loaded, Reader
from relens.data.snapshot import Snapshot, write_snapshot
from relens.methods.fusion import average, fuse, match_classes
from relens.methods.input_size import input_size
from relens.methods.scenery import settle_still_boxes, without_scenery
from relens.models import labeller
from relens.outside import find_outside

BOX, ELSEWHERE = [10, 10, 50, 40], [100, 10, 150, 40]


def labels(*rows, classes=2):
    values = np.array([[*box, *scores] for box, scores in rows], dtype=np.float32).reshape(-1, 4 + classes)
    return Labels(values[:, :4], values[:, 4:])


def test_labels_survive_storage():
    frames = [labels(), labels((BOX, [0.5, 0.25]), (ELSEWHERE, [0, 1])), labels()]
    np.testing.assert_equal(load_labels(dump_labels(frames)), frames)


def test_classes_match_by_name_or_by_where_their_boxes_land():
    found = [labels((BOX, [0, 0.9, 0]), (ELSEWHERE, [0, 0, 0.9]), classes=3)] * 6
    truth = [labels((BOX, [1, 0]))] * 5 + [labels()]
    matches = match_classes(["car", "motorcycle", "person"], ["motorbike", "Car"], found, truth)
    assert matches.tolist() == [[0, 1], [1, 0], [0, 0]]


def test_agreement_makes_a_label_of_what_either_alone_leaves_in_doubt():
    theirs = labels((BOX, [0.7, 0]), (ELSEWHERE, [0.7, 0]))
    ours = labels(([12, 10, 52, 40], [0.8, 0]), ([0, 90, 9, 99], [0.3, 0]))
    both = fuse(theirs, ours, np.eye(2))
    assert both.scores.tolist() == [[1, 0], [0, 0]]
    assert 10 < both.xyxy[0, 0] < 11
    assert len(fuse(labels(), labels(), np.eye(2)).xyxy) == 0


def test_views_of_a_frame_are_averaged():
    both = average([labels((BOX, [0.8, 0]), (ELSEWHERE, [0, 0.6])), labels((BOX, [0.4, 0.2]))])
    np.testing.assert_allclose(np.hstack(both), [[*BOX, 0.6, 0.1], [*ELSEWHERE, 0, 0.3]], rtol=1e-6)
    assert len(average([labels(), labels()]).xyxy) == 0


def test_scenery_is_dropped_and_parked_and_passing_vehicles_are_kept():
    frames = [
        labels((BOX, [0.4, 0]), (ELSEWHERE, [0.8, 0]), ([9 * n, 60, 9 * n + 30, 90], [0, 0.3])) for n in range(30)
    ]
    assert [frame.xyxy.tolist() for frame in without_scenery(frames)] == [frame.xyxy[1:].tolist() for frame in frames]
    assert not any(len(frame.xyxy) for frame in without_scenery([labels()] * 30))


def fixed_view(store, folder, vehicles):
    """Footage of one textured view, in a light that changes, with a new vehicle at each frame's box."""
    random = np.random.default_rng(0)
    view = random.integers(40, 160, (30, 40)).repeat(4, 0).repeat(4, 1)
    folder.mkdir()
    for number, (left, top, right, bottom) in enumerate(vehicles):
        pixels = view.copy()
        pixels[top:bottom, left:right] = random.integers(40, 160, (bottom - top, right - left))
        Image.fromarray((pixels * random.uniform(0.5, 1.5)).astype(np.uint8)).save(folder / f"{number:02}.png")
    return Snapshot(store, write_snapshot(store, map(Loaded.stored, Reader(list_footage(folder), 640, ""))))


@pytest.mark.parametrize(
    ("frames", "labelled", "expected"),
    [(30, 9, []), (30, 21, [[0, 0]]), (30, 29, [[1, 0]]), (10, 3, [[1, 0]])],
    ids=["scenery", "in doubt", "parked", "too few frames to tell"],
)
def test_the_frames_vote_on_a_box_that_is_part_of_the_view(store, tmp_path, frames, labelled, expected):
    passing = [[4 * number, 70, 4 * number + 30, 100] for number in range(frames)]
    found = [labels((box, [0, 1]), (BOX, [number < labelled, 0])) for number, box in enumerate(passing)]
    settled = settle_still_boxes(found, fixed_view(store, tmp_path / "footage", passing))
    assert [one.xyxy[0].tolist() for one in settled] == passing
    assert [one.scores.tolist() for one in settled[:labelled]] == [[[0, 1], *expected]] * labelled
    assert {len(one.xyxy) for one in settled} == {1 + len(expected)}


def test_different_vehicles_in_one_place_are_not_still(store, tmp_path):
    found = [labels((BOX, [1, 0]))] * 9 + [labels()] * 20 + [labels(([160, 120, 160, 120], [1, 0]))]
    np.testing.assert_equal(settle_still_boxes(found, fixed_view(store, tmp_path / "footage", [BOX] * 30)), found)


def test_a_class_that_the_labeller_lacks_is_not_voted_away():
    fused = fuse(labels((BOX, [0.99]), classes=1), labels((BOX, [0.1, 0.5]), (ELSEWHERE, [0, 0.5])), np.array([[1, 0]]))
    assert fused.scores.argmax(1).tolist() == [1, 1]


@pytest.mark.parametrize(
    ("side", "width", "count", "settings", "size"),
    [
        (120, 1920, 60, [], 640),
        (64, 1920, 60, [], 960),
        (10, 1920, 60, [], 1280),
        (10, 720, 60, [], 704),
        (10, 320, 60, [], 640),
        (64, 1920, 10, [], 640),
        (64, 1920, 60, ["train.vehicle_pixels=0"], 640),
        (64, 1920, 60, ["ignore=[[[0, 0], [1, 0], [0, 1]]]"], 640),
    ],
)
def test_the_input_grows_for_small_vehicles_as_far_as_the_frames_have_pixels(side, width, count, settings, size):
    frames = [SimpleNamespace(width=width, height=width // 2)] * count
    found = [labels(([0, 0, side, side], [1, 0]), ([0, 0, 2, 2], [0, 0]), ([5, 5, 7, 7], [0, 0]))] * count
    assert input_size(frames, found, load_config("cpu", settings=settings)) == size


@pytest.mark.parametrize(("bf16", "pixels"), [(False, 0.05), (True, 6)])
def test_the_labeller_gives_the_boxes_of_detr_as_it_comes(store, scenes, monkeypatch, bf16, pixels):
    monkeypatch.setattr(labeller, "has_bf16", lambda device: bf16)
    name, image = "facebook/detr-resnet-50", Image.open(scenes.source.parent / "source/source_0001.jpg")
    picture = fit(image, 384)
    stock = transformers.DetrForObjectDetection.from_pretrained(name)
    with torch.no_grad():
        output = stock(**transformers.DetrImageProcessor(do_resize=False)(picture.image, return_tensors="pt"))
    scores = output.logits[0].softmax(-1)[:, :-1]
    query, label = divmod(int(scores.argmax()), scores.shape[1])
    expected = box_convert(output.pred_boxes[0, query], "cxcywh", "xyxy").clamp(0, 1).numpy() * (image.size * 2)
    ours = find_outside(name, store).load(0.1)(picture)
    nearest = np.abs(ours.xyxy - expected).max(1).argmin()
    assert ours.xyxy[nearest] == pytest.approx(expected, abs=pixels)
    assert ours.scores[nearest].argmax() == label
