import json

import numpy as np
import pytest
import torch
import transformers
from PIL import Image

from relens.data.pictures import fit
from relens.errors import InputError
from relens.outside import find_outside

PICTURE = fit(Image.effect_noise((640, 320), 60).convert("RGB"), 960)


def test_ultralytics_boxes_come_back_from_the_letterbox(store, make_yolo, tmp_path):
    raw = np.array([[32, 32, 20, 10, 0.9, 0.1], [33, 32, 20, 10, 0.8, 0], [10, 20, 4, 4, 0, 0.01]]).T
    suppressed = np.array([[22, 27, 42, 37, 0.9, 0], [0, 0, 0, 0, 0, 0]])
    for output, about in (raw, {}), (suppressed, {"end2end": "True"}), (suppressed, {"args": "{'nms': True}"}):
        outside = find_outside(make_yolo(tmp_path / "yolo.onnx", output, **about), store)
        xyxy, scores = outside.load(0.1)(PICTURE)
        assert outside.classes == ["car", "bus"]
        assert xyxy.tolist() == [[220, 110, 420, 210]]
        assert scores[0, 0] == pytest.approx(0.9)


@pytest.mark.parametrize(
    ("shape", "about", "cause"),
    [((9, 7), {}, "not the layout"), ((6, 9), {"task": "segment"}, "detect task"), ((6, 9), {"names": "x("}, "lacks")],
)
def test_another_kind_of_onnx_file_is_refused(store, make_yolo, tmp_path, shape, about, cause):
    with pytest.raises(InputError, match=cause):
        find_outside(make_yolo(tmp_path / "other.onnx", np.zeros(shape), **about), store)


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("best.pt", "", "export it to ONNX"),
        ("cut.onnx", "\b\t", "not an ONNX model"),
        ("missing.onnx", None, "does not exist"),
        ("model/notes.txt", "", "has no config.json"),
        ("model/config.json", "[", "does not describe"),
        ("model/config.json", json.dumps({"architectures": ["BertModel"], "id2label": {}}), "not an object detector"),
    ],
)
def test_what_is_not_a_detector_is_named(store, tmp_path, name, content, cause):
    if content is not None:
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(content)
    with pytest.raises(InputError, match=cause):
        find_outside(str(tmp_path / name.split("/")[0]), store)


def test_a_transformers_folder_gives_the_boxes_of_its_own_pipeline(store, tmp_path):
    torch.manual_seed(0)
    sizes = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 16}
    config = transformers.YolosConfig(
        **sizes, image_size=[64, 64], initializer_range=0.3, id2label={0: "car", 1: "van"}
    )
    transformers.YolosForObjectDetection(config).save_pretrained(tmp_path)
    transformers.YolosImageProcessor(size={"shortest_edge": 64, "longest_edge": 128}).save_pretrained(tmp_path)
    picture = fit(PICTURE.image, 960)
    best = max(
        transformers.pipeline("object-detection", str(tmp_path))(picture.image, threshold=0),
        key=lambda one: one["score"],
    )
    outside = find_outside(str(tmp_path), store)
    xyxy, scores = outside.load(0.001)(picture)
    row, label = np.unravel_index(scores.argmax(), scores.shape)
    assert (outside.classes[label], scores.max()) == (best["label"], pytest.approx(best["score"], abs=1e-4))
    assert xyxy[row] == pytest.approx(np.clip(list(best["box"].values()), 0, [960, 480] * 2), abs=1)
