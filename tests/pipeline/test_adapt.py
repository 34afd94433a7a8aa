"""The real pipeline, through the installed command, on a tiny model."""

import json
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import psutil
import pytest
from in_process import completed, started
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval
from servers import browser_page

from relens.data.labels import Labels, dump_labels, true_labels
from relens.data.snapshot import Snapshot
from relens.inference.runtime import ExportedModel
from relens.steps.evaluate import evaluate_models
from relens.steps.export import export_models
from relens.steps.gate import promote_candidate
from relens.steps.outcome import outcome_of
from relens.steps.run import load_run
from relens.store.registry import Camera
from relens.store.store import Store


@pytest.fixture(scope="module")
def folder(scenes, tmp_path_factory):
    """The scenes and the store, under a name that KFP, TorchX and a shell would each like to rewrite."""
    folder = shutil.copytree(scenes.source.parent, tmp_path_factory.mktemp("run") / "python3 ${app_id} $$ 'é' <b>")
    shutil.copy(folder / "source/source_0039.jpg", folder / "footage/<shared>.jpg")
    # Six steps cannot learn fog, so the holdout is the source's last ten frames, which ingest takes out of the source.
    coco = json.loads(scenes.source.read_text())
    coco.update(images=coco["images"][30:], annotations=[one for one in coco["annotations"] if one["image_id"] > 30])
    (folder / "holdout.json").write_text(json.dumps(coco))
    return folder


@pytest.fixture(scope="module")
def arguments(folder, tiny_settings):
    def make(camera, *settings):
        paths = ["--source", "source.json", "--footage", "footage", "--holdout", "holdout.json", "--preset", "cpu"]
        return [
            "adapt",
            camera,
            *paths,
            *(f"--set={one}" for one in [*tiny_settings, "gate.min_map50=0.05", *settings]),
        ]

    return make


@pytest.fixture(scope="module")
def first(relens, arguments, folder):
    done = relens(*arguments("toll"), "--method", "source-only", "--json", cwd=folder)
    assert done.returncode == 0, done.stderr
    return done


@pytest.fixture(scope="module")
def store(first, folder):
    return Store(folder / "relens-store")


def test_a_new_camera_is_promoted_with_a_report(first):
    outcome = json.loads(first.stdout)
    assert (outcome["camera"], outcome["version"], outcome["promoted"]) == ("toll", 1, True)
    assert outcome["trained"] == ["source model"]
    assert 0 < outcome["tau"] < 1
    assert outcome["map50"]["incumbent"] is None
    assert "Kept 1 of the footage's frames out of training" in first.stderr
    assert "Training the source model: done" in first.stderr
    page = Path(outcome["report"]).read_text()
    assert "Promoted version 1 of toll" in page
    assert "&lt;shared&gt;.jpg" in page


def test_the_report_stands_alone_in_a_browser(first):
    with browser_page() as page:
        requests = []
        page.on("request", lambda request: requests.append(request.url))
        page.goto(Path(json.loads(first.stdout)["report"]).as_uri())
        assert page.locator("body > *").first.inner_text() == "Promoted version 1 of toll."
        headings = page.locator("h2").all_inner_texts()
        assert {"Heat maps", "AP50 on the holdout", "Kinds of mistake", "The two domains", "Training"} < set(headings)
        widths = page.eval_on_selector_all("img", "images => images.map(image => image.naturalWidth)")
        assert len(widths) == 6 + 2 + 3 and all(widths)
        assert page.get_by_text("<shared>.jpg").is_visible()
        assert len([url for url in requests if not url.startswith("data:")]) == 1


def test_tensorboard_reads_the_losses(first, store):
    from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

    run = load_run(store, json.loads(first.stdout)["run"])
    events = EventAccumulator(str(store.path(f"runs/{run.id}/tensorboard/source"))).Reload().Scalars("source")
    assert [one.value for one in events] == pytest.approx(run.source_model.losses["source"]) and events[-1].step == 150


def test_int8_is_served_only_within_a_point_of_float(first, store, make_onnx):
    run = load_run(store, json.loads(first.stdout)["run"])
    gain, served = run.contest.candidate.int8_gain, Camera(store, "toll").version(1).checksum
    assert abs(gain) < 0.08 and served == (run.candidate_int8 if gain >= -0.01 else run.candidate_onnx)
    assert len(store.blob(run.candidate_int8)) < len(store.blob(run.candidate_onnx))

    run.id, run.candidate_int8 = "useless", store.put_blob(make_onnx(classes=run.classes))
    run.save(store)
    assert evaluate_models(store.location, run.id).candidate.checksum == run.candidate_onnx


def test_pycocotools_gives_predict_the_map_of_the_gate(first, relens, folder):
    relens("predict", "toll", "holdout.json", "--out", "found.json", "--min-score", "0.001", cwd=folder, check=True)
    truth = COCO(folder / "holdout.json")
    reference = COCOeval(truth, truth.loadRes(json.loads((folder / "found.json").read_text())["annotations"]), "bbox")
    reference.evaluate(), reference.accumulate(), reference.summarize()
    ours = relens("evaluate", "--truth", "holdout.json", "--detections", "found.json", "--json", cwd=folder)
    gated = json.loads(first.stdout)["map50"]["candidate"]
    assert gated > 0.1
    assert gated == pytest.approx(reference.stats[1], abs=1e-6) == json.loads(ours.stdout)["map50"]


def test_the_same_command_again_trains_nothing(first, relens, arguments, folder, store):
    again = relens(*arguments("toll"), "--method", "source-only", cwd=folder)
    assert again.returncode == 0
    assert "Nothing new for toll" in again.stdout
    assert "trained nothing" in again.stdout
    assert len(Camera(store, "toll").service().history) == 1


def test_a_gate_that_cannot_be_met_leaves_the_served_model(relens, arguments, folder, store):
    refused = relens(*arguments("toll", "gate.min_map50=0.999", "train.processes=2"), "--json", cwd=folder)
    outcome = json.loads(refused.stdout)
    assert (refused.returncode, outcome["promoted"], outcome["version"]) == (3, False, 2)
    assert (outcome["trained"], outcome["reused"]) == (["adapted model"], ["source model"])
    assert outcome["frozen_layers"] == max(1, int(outcome["tau"] * outcome["layers"])) - 1
    assert "under the floor of 99.9" in outcome["reasons"][0]
    assert "The gate refused" in Path(outcome["report"]).read_text()

    promote_candidate(str(store.location), outcome["run"])  # As if the graph had taken the wrong branch.
    assert load_run(store, outcome["run"]).state == "refused"
    assert relens("models", "promote", "toll", cwd=folder).returncode == 3
    listed = json.loads(relens("models", "list", "toll", "--json", cwd=folder).stdout)
    assert listed["served"] == 1
    assert [version["verdict"]["outcome"] for version in listed["versions"]] == ["passed", "refused"]


def test_a_second_camera_reuses_the_source_model_and_calls_the_labeller(relens, tiny_settings, folder, store):
    settings = "labeller={model: facebook/detr-resnet-50, size: 256, source_frames: 3}", "gate.min_map50=1"
    paths = folder / "source.json", folder / "footage", folder / "holdout.json"
    run = completed(store, started(store, "second", *paths, [*tiny_settings, *settings]))
    outcome = outcome_of(store, run)
    assert (outcome.trained, outcome.reused) == (["adapted model"], ["source model"])
    assert run.labels is not None
    assert len(list(store.path("cache/labels").glob("*/*"))) == 12 + 3

    assert relens("models", "promote", "second", "--force", cwd=folder).returncode == 0
    relens("models", "export", "second", cwd=folder, check=True)
    assert (folder / "second-v1.onnx").read_bytes() == store.blob(run.candidate_onnx)
    shown = json.loads(relens("models", "show", "second", "--json", cwd=folder).stdout)
    assert shown["lineage"]["snapshots"] == run.snapshots.model_dump() and shown["verdict"]["outcome"] == "refused"
    assert (shown["lineage"]["code_version"], shown["lineage"]["config"]["gate"]["min_map50"]) == (run.code_version, 1)


def test_a_users_own_labeller_baseline_and_zones_reach_every_step(relens, arguments, folder, store, make_yolo):
    make_yolo(folder / "my yolo: 'é'.onnx", np.array([[32, 32, 20, 10, 0.9, 0.1]]).T)
    models = "--labeller", "my yolo: 'é'.onnx", "--baseline", "my yolo: 'é'.onnx"
    settings = "ignore=[[[0, 0], [0.3, 0], [0.3, 1], [0, 1]]]", "gate.min_gain=1"
    done = relens(*arguments("own", *settings), *models, "--json", cwd=folder)
    outcome = json.loads(done.stdout)
    assert done.returncode == 3, done.stderr
    assert outcome["map50"]["baseline"] < outcome["map50"]["candidate"]
    assert "against the baseline, and a gain of 100.0 is needed" in outcome["reasons"][-1]
    assert "The labeller has no class for truck" in done.stderr

    relens("predict", "own", "holdout.json", "--version", "1", "--out", "own.json", cwd=folder, check=True)
    found = json.loads((folder / "own.json").read_text())
    centres = [one["bbox"][0] + one["bbox"][2] / 2 for one in found["annotations"]]
    assert min(centres) >= 0.3 * found["images"][0]["width"]


def test_thresholds_are_fitted_to_the_labels_class_by_class(first, store):
    run = load_run(store, json.loads(first.stdout)["run"])
    source = Snapshot(store, run.snapshots.source)
    labels = [Labels(xyxy, scores * [1, 0, 1]) for xyxy, scores in true_labels(source)]
    run.id, run.snapshots.footage, run.labels = "fitted", run.snapshots.source, store.put_blob(dump_labels(labels))
    run.request.config = run.request.config.model_copy(update={"threshold": None})
    run.save(store)
    export_models(str(store.location), run.id)
    thresholds = ExportedModel(store.blob(load_run(store, run.id).candidate_onnx)).card.thresholds
    assert thresholds[0] != 0.4 == thresholds[1]


def test_score_is_higher_for_the_source_itself_than_for_fog(relens, folder, tiny_settings, store):
    coco = json.loads((folder / "source.json").read_text())
    coco.update(images=coco["images"][:30], annotations=[one for one in coco["annotations"] if one["image_id"] <= 30])
    (folder / "rest.json").write_text(json.dumps(coco))
    command = [
        "score",
        "--source",
        "rest.json",
        "--json",
        "--preset",
        "cpu",
        *(f"--set={one}" for one in tiny_settings),
    ]
    same, fog = (relens(*command, "--footage", footage, cwd=folder) for footage in ("source", "holdout"))
    assert "Training" not in same.stderr
    assert json.loads(same.stdout)["tau"] > json.loads(fog.stdout)["tau"]
    assert json.loads(same.stdout).keys() == {"tau", "first_trained_layer", "layers", "per_class"}


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_no_process_outlives_the_command(arguments, folder, tmp_path, ending):
    command = [Path(sys.executable).with_name("relens"), *arguments("toll", "source.steps=100000"), "--store", tmp_path]
    with subprocess.Popen(command, cwd=folder, stderr=subprocess.DEVNULL) as driver:
        deadline, children = time.monotonic() + 90, []
        while time.monotonic() < deadline and not any(
            "relens_components.worker" in command_line(one) for one in children
        ):
            time.sleep(0.2)
            children = psutil.Process(driver.pid).children(recursive=True)
        driver.send_signal(ending)
    assert time.monotonic() < deadline
    deadline = time.monotonic() + 20
    while any(map(command_line, children)) and time.monotonic() < deadline:
        time.sleep(0.2)
    assert not any(map(command_line, children))


def command_line(process):
    try:
        return process.cmdline()
    except psutil.NoSuchProcess:
        return []
