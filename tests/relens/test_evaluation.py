import json

import numpy as np
import pytest
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from relens.errors import InputError
from relens.evaluation.files import evaluate


@pytest.fixture
def files(scenes, tmp_path):
    random, truth = np.random.default_rng(0), json.loads(scenes.source.read_text())
    for annotation in truth["annotations"][::9]:
        annotation["iscrowd"] = 1
    results = [
        {
            "image_id": one["image_id"],
            "category_id": one["category_id"] if random.random() < 0.7 else 1,
            "bbox": (one["bbox"] + random.uniform(-3, 3, 4)).tolist(),
            "score": round(random.random(), 1),
        }
        for one in truth["annotations"] * 2
    ]
    truth["images"].reverse()
    (tmp_path / "truth.json").write_text(json.dumps(truth))
    (tmp_path / "results.json").write_text(json.dumps(results))
    return tmp_path / "truth.json", tmp_path / "results.json"


def test_the_figures_are_pycocotools(files):
    truth = COCO(files[0])
    reference = COCOeval(truth, truth.loadRes(str(files[1])), "bbox")
    reference.evaluate(), reference.accumulate(), reference.summarize()
    ours = evaluate(*files)
    assert 0.1 < ours.map < ours.map50 < 0.9
    assert (ours.map, ours.map50, ours.map75) == pytest.approx(reference.stats[:3], abs=1e-9)
    assert ours.per_class["truck"].map50 == pytest.approx(reference.eval["precision"][0, :, 2, 0, 2].mean())


def test_a_data_set_is_matched_by_names_and_not_by_ids(files):
    expected = evaluate(*files)
    truth, results = (json.loads(file.read_text()) for file in files)
    other = {
        "images": [{"id": -one["id"], "file_name": one["file_name"].split("/")[1]} for one in truth["images"][::-1]],
        "categories": [{"id": 9 - one["id"], "name": one["name"].upper()} for one in truth["categories"]],
        "annotations": [one | {"image_id": -one["image_id"], "category_id": 9 - one["category_id"]} for one in results],
    }
    files[1].write_text(json.dumps(other))
    assert evaluate(*files) == expected


def test_no_detections_score_zero_and_no_scores_are_an_error(files):
    files[1].write_text("[]")
    assert evaluate(*files).map50 == 0
    with pytest.raises(InputError, match="no score"):
        evaluate(files[0], files[0])
