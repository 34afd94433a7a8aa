from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image

from relens.data.labels import Labels
from relens.data.listing import list_footage
from relens.data.reading import Loaded, Reader
from relens.data.snapshot import Snapshot, write_snapshot
from relens.training.background import OnBackground, still_background

ROAD, PARKED = (40, 60, 80), [100, 60, 140, 100]


def footage(store, folder, frames):
    for number, (size, boxes) in enumerate(frames):
        image = Image.new("RGB", size, ROAD)
        for box in boxes:
            image.paste("white", box)
        image.save(folder / f"{number}.png")
    return Snapshot(store, write_snapshot(store, map(Loaded.stored, Reader(list_footage(folder), 64, ""))))


def boxed(*boxes):
    return Labels(np.array(boxes, dtype=np.float32).reshape(-1, 4), np.ones((len(boxes), 1)))


def test_neither_passing_nor_parked_vehicles_are_in_the_background(store, tmp_path):
    snapshot = footage(store, tmp_path, [((256, 128), [PARKED, [40 * n, 0, 40 * n + 30, 30]]) for n in range(5)])
    assert (still_background(snapshot, [boxed(PARKED)] * 5, 256) == ROAD).all()
    assert still_background(snapshot, [boxed()] * 5, 256)[80, 120].tolist() == [255] * 3


def test_frames_of_two_shapes_and_a_box_over_everything_give_a_background(store, tmp_path):
    snapshot = footage(store, tmp_path, [((256, 128), []), ((128, 256), [])])
    assert (still_background(snapshot, [boxed()] * 2, 64) == ROAD).all()
    assert np.isfinite(still_background(snapshot, [boxed([0, 0, 256, 256])] * 2, 64)).all()


def test_a_share_of_the_crops_take_the_scenes_light_and_keep_their_vehicles():
    pixels, labels = np.full((64, 64, 3), 150, dtype=np.uint8), boxed([16, 16, 32, 32])
    pixels[16:32, 16:32] = 250
    crops = OnBackground(SimpleNamespace(draw=lambda _: (pixels, labels)), 64, np.full((20, 90, 3), ROAD, float), 0.75)
    drawn = [crops.draw(np.random.default_rng(seed)) for seed in range(80)]
    blended = [one.astype(int) for one, _ in drawn if one is not pixels]
    assert 50 <= len(blended) <= 70 and all(boxes is labels for _, boxes in drawn)
    for one in blended:
        assert one.mean((0, 1)) == pytest.approx(ROAD, abs=1)
        assert 24 <= one[20, 20, 0] - one[0, 0, 0] <= 81
