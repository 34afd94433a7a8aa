"""A camera with no labels at all."""

import json
import shutil

import numpy as np
import pytest
from in_process import completed, started

from relens.data.snapshot import Snapshot
from relens.inference.runtime import ExportedModel
from relens.steps.outcome import outcome_of
from relens.store.store import Store
from relens_pipeline.demo.scenes import write_scenes


@pytest.fixture(scope="module")
def adapted(tmp_path_factory, tiny_settings, make_yolo):
    """The labeller sees a car in the middle of every frame, which the adapted model learns and the source's lacks."""
    folder = tmp_path_factory.mktemp("no-holdout")
    scenes = write_scenes(folder, source=12, footage=192, holdout=1)
    shutil.rmtree(folder / "holdout")
    labeller = make_yolo(folder / "yolo.onnx", np.array([[32, 32, 16, 12, 0.99, 0]]).T)
    settings = (
        *tiny_settings,
        "source.steps=4",
        "model.size=128",
        "train.vehicle_pixels=64",
        "train={steps: 120, crop: 256, batch: 4, learning_rate: 0.01, frozen_layers: 0}",
    )
    store = Store(folder / "relens-store", create=True)
    run = started(store, "lane", scenes.source, scenes.footage, None, [*settings, {"labeller": {"model": labeller}}])
    return folder, store, completed(store, run, reported=True)


def test_it_is_promoted_on_an_estimate_from_frames_that_it_never_trained_on(adapted):
    _, store, run = adapted
    outcome = outcome_of(store, run)
    assert outcome.promoted and "not a measured mAP" in outcome.reasons[0]
    assert set(outcome.map50.model_dump().values()) == {None}
    trained, reserved = (
        {frame.name for frame in Snapshot(store, name).frames}
        for name in (run.snapshots.footage, run.snapshots.reserved)
    )
    assert (len(trained | reserved), trained & reserved) == (192, set()) and 16 <= len(reserved) <= 48
    page = store.read(run.report_key).decode()
    assert "nothing on this page is a measured mAP" in page and "mAP50" not in page


def test_the_model_is_served_at_the_size_that_its_vehicles_need(adapted):
    _, store, run = adapted
    sizes = [ExportedModel(store.blob(one)).card.size for one in (run.source_onnx, run.verdict.candidate)]
    assert sizes == [128, 256]


def test_suggest_writes_a_data_set_that_can_become_the_holdout(adapted, relens):
    folder = adapted[0]
    done = relens("suggest", "lane", "--out", "to label", "-n", "5", "--json", cwd=folder, check=True)
    assert json.loads(done.stdout)["frames"] == len(list(folder.glob("to label/images/default/*.jpg"))) == 5
    found = json.loads(relens("inspect", "to label", "--json", cwd=folder).stdout)
    assert (found["format"], found["images"], found["skipped"]) == ("coco", 5, [])
    assert found["classes"]["car"] >= 5
    written = json.loads((folder / json.loads(done.stdout)["annotations"]).read_text())
    assert all(one["segmentation"] == [] and "score" not in one for one in written["annotations"])
    again = relens("suggest", "lane", "--out", "to label", cwd=folder)
    assert (again.returncode, again.stderr.strip()) == (2, "to label is not empty; name a new folder.")
