import importlib
from pathlib import Path

import pytest

from relens.data.labels import load_labels
from relens.store.store import Store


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
