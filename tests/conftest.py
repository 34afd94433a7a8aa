import functools
import os
import subprocess
import sys
from pathlib import Path

import onnx
import pytest
import torch
from hypothesis import HealthCheck, settings

if not torch.cuda.is_available():
    os.environ["TRITON_INTERPRET"] = "1"  # Read when Triton is first imported, which torchvision does.

from relens.config import load_config
from relens.inference.bundle import ModelCard
from relens.models.export import export_onnx
from relens.models.one_stage import OneStageDetector
from relens.store.folder import Store
from relens_pipeline.demo.scenes import write_scenes

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, max_examples=20, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


TINY = [
    "model={backbone: test_resnet, pretrained: false, width: 16, size: 256}",
    "source={steps: 150, batch: 8, crop: 128, learning_rate: 0.005}",
    "train={steps: 6, batch: 8, crop: 128, learning_rate: 0.0001}",
    "labeller.model=null",
    "threshold=0.1",
    "gate={min_precision: 0, min_recall: 0}",
]


@pytest.fixture(scope="session")
def tiny_settings():
    """Settings for a model that trains in seconds and needs no download."""
    return TINY


@pytest.fixture(scope="session")
def scenes(tmp_path_factory):
    return write_scenes(tmp_path_factory.mktemp("scenes"), source=40, footage=12, holdout=10)


@pytest.fixture
def store(tmp_path):
    return Store(tmp_path / "store", create=True)


@pytest.fixture(scope="session")
def relens():
    """Runs the installed command."""

    def run(*arguments, **options):
        command = [Path(sys.executable).with_name("relens"), *map(str, arguments)]
        return subprocess.run(command, capture_output=True, text=True, timeout=500, **options)

    return run


@pytest.fixture(scope="session")
def make_onnx():
    """Exports an untrained detector. Each seed gives another file."""

    def make(seed=0):
        torch.manual_seed(seed)
        detector = OneStageDetector(load_config("cpu", settings=TINY).model, classes=2)
        return export_onnx(detector, ModelCard(classes=["car", 'bus "x"'], size=128, thresholds=[0.005, 0.5]))

    return functools.cache(make)


@pytest.fixture(scope="session")
def make_yolo():
    """Writes an ONNX file in Ultralytics' layout, with two classes, that gives `output` for any image."""

    def make(path, output, **about):
        value = onnx.numpy_helper.from_array(output[None].astype("float32"))
        images = onnx.helper.make_tensor_value_info("images", onnx.TensorProto.FLOAT, [1, 3, 64, 64])
        result = onnx.helper.make_tensor_value_info("output0", onnx.TensorProto.FLOAT, value.dims)
        node = onnx.helper.make_node("Constant", [], ["output0"], value=value)
        graph = onnx.helper.make_graph([node], "yolo", [images], [result])
        model = onnx.helper.make_model(graph, opset_imports=[onnx.helper.make_opsetid("", 18)], ir_version=9)
        onnx.helper.set_model_props(model, {"names": "{0: 'car', 1: 'bus'}", "imgsz": "[64, 64]"} | about)
        onnx.save(model, path)
        return str(path)

    return make
