import functools
import os
import subprocess
import sys
import uuid
from pathlib import Path

if "PYTEST_XDIST_WORKER" in os.environ:
    os.environ["OMP_NUM_THREADS"] = "1"  # Each worker has a core.

import onnx
import pytest
import torch
from hypothesis import HealthCheck, settings

if not torch.cuda.is_available():
    os.environ["TRITON_INTERPRET"] = "1"  # Read when Triton is first imported, which torchvision does.

from fake_kfp import FakeKfp
from servers import Minio

from relens.config import load_config
from relens.inference.bundle import ModelCard
from relens.models.export import export_onnx
from relens.models.one_stage import OneStageDetector
from relens.store.store import Store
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


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    """CI installs every program that a test needs, so there only the lack of a GPU excuses one."""
    report = yield
    if report.skipped and os.environ.get("CI") and "GPU" not in str(report.longrepr):
        report.outcome, report.longrepr = "failed", f"Skipped in CI: {report.longrepr}"
    return report


@pytest.fixture(scope="session")
def minio(tmp_path_factory):
    server = Minio(tmp_path_factory.mktemp("minio")).start()
    yield server
    server.stop()


@pytest.fixture
def bucket(minio, monkeypatch):
    """The URI of an empty folder on a real MinIO server."""
    for name, value in minio.environment.items():
        monkeypatch.setenv(name, value)
    return f"s3://relens/{uuid.uuid4().hex}"


@pytest.fixture(params=["folder", "s3"])
def any_store(request, tmp_path):
    return Store(request.getfixturevalue("bucket") if request.param == "s3" else tmp_path / "store", create=True)


@pytest.fixture
def kfp():
    with FakeKfp().listening() as fake:
        yield fake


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

    @functools.cache
    def exported(seed, card):
        torch.manual_seed(seed)
        card = ModelCard.model_validate_json(card)
        return export_onnx(OneStageDetector(load_config("cpu", settings=TINY).model, len(card.classes)), card)

    def make(seed=0, classes=("car", 'bus "x"'), **card):
        thresholds = [0.005, *[0.5] * (len(classes) - 1)]
        return exported(seed, ModelCard(classes=classes, size=128, thresholds=thresholds, **card).model_dump_json())

    return make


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
