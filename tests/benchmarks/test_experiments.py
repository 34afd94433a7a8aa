import importlib
from pathlib import Path

import numpy as np
import pytest

from relens.data.labels import load_labels
from relens.data.listing import list_input
from relens.store.store import Store
from relens.training.job import Trained


@pytest.fixture
def experiments(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "benchmarks")
    return importlib.import_module("experiments")


def test_only_the_oracle_sees_labels_and_a_second_start_trains_nothing(
    experiments, store, scenes, tiny_settings, monkeypatch
):
    jobs, train = [], experiments.train
    monkeypatch.setattr(experiments, "train", lambda store, job: (jobs.append(job), train(store, job)))
    common = *tiny_settings, "source.steps=2", "method=dab", "data.frames=4"
    pair = experiments.Experiment(
        str(store.location), scenes.source, scenes.source.parent / "source", scenes.holdout, common
    )
    variants = [pair.but("method=source-only"), pair.but("method=dab"), pair.but("method=auto", oracle=scenes.source)]
    results = [variant.measure() for variant in variants]
    assert [(bool(job.start), bool(job.footage), bool(job.labels)) for job in jobs] == [
        (False, False, False),
        (True, False, False),
        (True, True, False),
        (True, True, True),
    ]
    assert all(len(frame.xyxy) for frame in load_labels(Store(store.location).blob(jobs[-1].labels)))
    assert [variant.measure() for variant in variants] == results
    assert len(jobs) == 4


def test_the_baselines_are_a_soft_teacher_and_an_outside_detector(
    experiments, store, scenes, tiny_settings, make_yolo, tmp_path
):
    soft_teacher = importlib.import_module("soft_teacher")
    common = *tiny_settings, "source.steps=2", "method=dab", "data.frames=4"
    pair = experiments.Experiment(str(store.location), scenes.source, scenes.footage, scenes.holdout, common)
    dab = pair.but(*soft_teacher.SETTINGS)
    assert dab.but(launch=soft_teacher.train_soft_teacher).weights() != dab.weights()
    results = [store.get(key, Trained) for key, _ in store.listing("cache/results") if b"losses" in store.read(key)]
    assert {"source", "scores", "boxes"} in [set(one.losses) for one in results]

    car = next(box for box in list_input(scenes.holdout).entries[0].boxes if box.label == "car")
    left, top, right, bottom = np.array(car.xyxy) / 4 + [0, 12, 0, 12]  # In the 64-pixel letterbox.
    found = np.array([[(left + right) / 2, (top + bottom) / 2, right - left, bottom - top, 0.9, 0]]).T
    measured = pair.but(outside=make_yolo(tmp_path / "yolo.onnx", found)).measure()
    assert measured.per_class["car"].map50 > 0 == measured.per_class["truck"].map50
