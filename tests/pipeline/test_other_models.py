"""The classifier, Faster R-CNN and SSD, each from the command to the server."""

import json
from pathlib import Path

import numpy as np
import pytest
from in_process import completed, started
from PIL import Image
from servers import serving

from relens.store.registry import Camera
from relens.store.store import Store

COLOURS = {"bus": (200, 40, 40), "car": (40, 200, 40), "<van>": (40, 40, 200)}


def write_images(folder, count, haze, seed):
    random = np.random.default_rng(seed)
    for name, colour in COLOURS.items():
        (folder / name).mkdir(parents=True)
        for number in range(count):
            pixels, (x, y) = random.uniform(0, 90, size=(60, 80, 3)), random.integers(20, size=2)
            pixels[y : y + 40, x : x + 50] = colour
            Image.fromarray((pixels * (1 - haze) + 200 * haze).astype(np.uint8)).save(folder / name / f"{number}.jpg")


@pytest.fixture(scope="module")
def classified(relens, tmp_path_factory):
    folder = tmp_path_factory.mktemp("classes")
    for seed, (name, count, haze) in enumerate([("source", 10, 0), ("footage", 8, 0.6), ("holdout", 4, 0.6)]):
        write_images(folder / name, count, haze, seed)
    settings = "model={backbone: timm/resnet18.a1_in1k, size: 64, width: 32}", "source.steps=40", "train.steps=40"
    paths = "--source", "source", "--footage", "footage", "--holdout", "holdout"
    done = relens(
        "adapt",
        "yard",
        *paths,
        *(f"--set={one}" for one in settings),
        "--set=gate={min_gain: 0, confidence: null}",
        "--json",
        cwd=folder,
    )
    assert done.returncode == 0, done.stderr
    return folder, json.loads(done.stdout)


def test_class_folders_give_a_classifier_that_is_gated_on_accuracy(classified, relens):
    folder, outcome = classified
    assert outcome["promoted"] and outcome["accuracy"]["candidate"] > 0.9
    assert outcome["map50"] == {"candidate": None, "incumbent": None, "source_only": None, "baseline": None}
    assert "gate.min_accuracy" in outcome["reasons"][0]
    page = Path(outcome["report"]).read_text()
    assert "Accuracy on the holdout" in page and "&lt;van&gt;" in page
    assert "accuracy" in relens("models", "list", "yard", cwd=folder).stdout


def test_the_server_and_predict_classify_as_the_gate_did(classified, relens):
    folder, outcome = classified
    images = sorted(folder.glob("holdout/*/*"))
    with serving(Store(folder / "relens-store")) as client:
        replies = [client.post("/v1/cameras/yard/classify", content=image.read_bytes()).json() for image in images]
        wrong = client.post("/v1/cameras/yard/detect", content=images[0].read_bytes())
    right = [reply["label"] == image.parent.name for reply, image in zip(replies, images, strict=True)]
    assert np.mean(right) == pytest.approx(outcome["accuracy"]["candidate"])
    assert (replies[0]["width"], replies[0]["height"], replies[0]["version"]) == (80, 60, 1)
    assert sum(replies[0]["scores"].values()) == pytest.approx(1, abs=1e-4)

    relens("predict", "yard", "holdout", "--out", "found.json", cwd=folder, check=True)
    found = json.loads((folder / "found.json").read_text())
    assert [one["score"] for one in found["annotations"]] == [reply["score"] for reply in replies]

    assert (wrong.status_code, wrong.json()["error"].split()[-1]) == (400, "/v1/cameras/yard/classify.")


def test_a_classifiers_camera_refuses_a_detector(classified, relens, scenes):
    done = relens("adapt", "yard", "--source", scenes.source, "--footage", scenes.footage, cwd=classified[0])
    assert done.returncode == 2
    assert "is served a model to classify" in done.stderr


@pytest.mark.parametrize("kind", ["faster-rcnn", "ssd"])
def test_the_papers_detectors_run_through_the_steps(store, scenes, tiny_settings, kind):
    settings = [*tiny_settings, f"model.kind={kind}", "method=dagtl", "source.steps=4", "gate.min_map50=1"]
    run = completed(
        store, started(store, "toll", scenes.source, scenes.footage, scenes.holdout, settings), reported=True
    )
    assert run.state == "refused" and run.adapted
    Camera(store, "toll").promote(1, force=True)
    with serving(store) as client:
        reply = client.post("/v1/cameras/toll/detect?min_score=0.001", content=scenes.sample.read_bytes())
    assert reply.json()["detections"]
