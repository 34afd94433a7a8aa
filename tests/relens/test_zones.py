import numpy as np
import pytest
from PIL import Image, ImageDraw

from relens.config import load_config
from relens.data.labels import Labels
from relens.data.listing import list_footage
from relens.data.pictures import fit
from relens.data.reading import Loaded, Reader
from relens.data.records import Box, Frame
from relens.data.snapshot import Snapshot, write_snapshot
from relens.data.zones import in_zones
from relens.errors import InputError
from relens.evaluation.holdout import assess
from relens.inference.runtime import ExportedModel
from relens.training.crops import Crops

LEFT = [[(0, 0), (0.5, 0), (0.5, 1), (0, 1)]]


@pytest.mark.parametrize("direction", [1, -1])
def test_a_concave_zone_holds_the_points_that_pillow_fills(direction):
    zone = [(0.1, 0.1), (0.9, 0.2), (0.4, 0.5), (0.8, 0.9), (0.1, 0.9)][::direction]
    mask = Image.new("1", (2000, 1000))
    ImageDraw.Draw(mask).polygon([(x * 2000, y * 1000) for x, y in zone], fill=1)
    points = np.random.default_rng(0).integers((2000, 1000), size=(500, 2))
    expected = np.asarray(mask)[points[:, 1], points[:, 0]]
    assert (in_zones(np.hstack([points - 5, points + 5]), 2000, 1000, [zone]) != expected).sum() <= 2 < expected.sum()


def test_training_sees_neither_the_pixels_nor_the_boxes_of_a_zone(store, tmp_path):
    image = Image.new("RGB", (200, 100))
    image.paste("red", (10, 10, 90, 90))
    image.save(tmp_path / "frame.png")
    snapshot = Snapshot(
        store, write_snapshot(store, map(Loaded.stored, Reader(list_footage(tmp_path / "frame.png"), 64, "")))
    )
    labels = [Labels(np.array([[10.0, 10, 90, 90], [120, 10, 180, 90]]), np.eye(2))]
    drawn = [Crops(snapshot, labels, 200, 128, 1.3, zones=LEFT).draw(np.random.default_rng(seed)) for seed in range(20)]
    assert max(pixels[..., 0].max() for pixels, _ in drawn) < 200
    assert sum(found.scores.sum(0) for _, found in drawn).astype(bool).tolist() == [False, True]


def test_the_gate_counts_neither_misses_nor_false_boxes_in_a_zone():
    missed, found, false = (0, 0, 20, 20), (60, 0, 80, 20), (0, 50, 20, 70)
    frame = Frame(
        name="", width=100, height=100, checksum="", clip="", position=0, boxes=[Box(missed, "car"), Box(found, "car")]
    )
    detections = [[Box(false, "car", score=0.9), Box(found, "car", score=0.5)]]
    assert assess([frame], detections, "detect")[0].map50 < 0.3
    assert assess([frame], detections, "detect", LEFT)[0].map50 == pytest.approx(1)


def test_no_box_in_a_zone_is_served(make_onnx):
    model, picture = ExportedModel(make_onnx()), fit(Image.effect_noise((300, 200), 50).convert("RGB"), 128)

    def on_the_left():
        return {box.xyxy[0] + box.xyxy[2] < 300 for box in model.detect(picture, 0)}

    assert on_the_left() == {True, False}
    model.card.ignore = LEFT
    assert on_the_left() == {False}


@pytest.mark.parametrize(
    ("zone", "cause"), [("[[0, 0], [1, 1]]", "at least 3"), ("[[0, 0], [640, 0], [0, 9]]", "equal to 1")]
)
def test_a_line_and_pixel_coordinates_are_refused(zone, cause):
    with pytest.raises(InputError, match=f"ignore.*{cause}"):
        load_config("cpu", settings=[f"ignore=[{zone}]"])
