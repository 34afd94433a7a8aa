import importlib
import itertools
import subprocess
import sys
from pathlib import Path
from unittest.mock import Mock

import numpy as np
import pytest
import torch
from PIL import Image
from torch._subclasses import FakeTensorMode

from relens.config import load_config
from relens.data.ingest import ingest
from relens.data.labels import Labels, dump_labels, true_labels
from relens.data.listing import list_footage
from relens.data.reading import Loaded, Reader
from relens.data.snapshot import Snapshot, write_snapshot
from relens.errors import RelensError
from relens.methods.transferability import class_similarities, first_trained_layer
from relens.models.checkpoint import dump_detector
from relens.models.one_stage import OneStageDetector
from relens.training.crops import Crops
from relens.training.job import Job
from relens.training.loop import Trainer
from relens.training.rank import prepare

CPU = torch.device("cpu")
METHODS = ["auto", "dab", "dagtl"]


@pytest.fixture
def make_job(store, scenes, tiny_settings):
    def make(method, *settings, frozen_layers=0, labelled=True):
        config = load_config("cpu", settings=[*tiny_settings, *settings], method=method)
        snapshots, _ = ingest(store, str(scenes.source), [str(scenes.footage)], None, config.data)
        torch.manual_seed(0)
        labels = dump_labels(true_labels(Snapshot(store, snapshots.source))[:12])
        return Job(
            config=config,
            source=snapshots.source,
            footage=snapshots.footage,
            labels=store.put_blob(labels) if labelled and method == "auto" else None,
            start=store.put_blob(dump_detector(OneStageDetector(config.model, 3))),
            frozen_layers=frozen_layers,
        )

    return make


def test_boxes_follow_their_pixels_through_every_crop(store, tmp_path):
    image = Image.new("RGB", (600, 240))
    image.paste((255, 0, 0), (100, 60, 220, 130))
    image.save(tmp_path / "frame.png")
    frames = Reader(list_footage(tmp_path / "frame.png"), 64, "")
    snapshot = Snapshot(store, write_snapshot(store, map(Loaded.stored, frames)))
    crops = Crops(snapshot, [Labels(np.array([[100.0, 60, 220, 130]]), np.ones((1, 1)))], 320, 128, zoom=1.6)
    seen = 0
    for seed in range(60):
        pixels, labels = crops.draw(np.random.default_rng(seed))
        rows, columns = np.nonzero(pixels[..., 0] > 128)
        if len(labels.xyxy):
            seen += 1
            assert labels.xyxy[0] == pytest.approx(
                [columns.min(), rows.min(), columns.max() + 1, rows.max() + 1], abs=1.3
            )
        else:
            assert len(set(columns)) <= 3
    assert 40 < seen < 60


@pytest.mark.parametrize("labelled", [True, False])
@pytest.mark.parametrize("method", METHODS)
def test_a_method_trains_all_but_the_frozen_layers(store, make_job, method, labelled):
    job = make_job(method, frozen_layers=3, labelled=labelled)
    objective, batches = prepare(store, job)
    before = {name: value.clone() for name, value in objective.teacher.state_dict().items()}
    history = list(Trainer(objective, job.schedule, CPU).run(batches))
    assert all(loss.isfinite() for losses in history for loss in losses.values())
    after = objective.teacher.state_dict()
    same = {name for name in before if torch.equal(before[name], after[name]) and "num_batches" not in name}
    frozen = {part for layer in objective.teacher.layers()[:3] for part in layer}
    prefixes = tuple(f"{name}." for name, part in objective.teacher.named_modules() if part in frozen)
    backbone = {name for name in before if name.startswith("backbone") and "num_batches" not in name}
    assert same & backbone == {name for name in backbone if name.startswith(prefixes)} != set()


@pytest.mark.parametrize(
    ("method", "operators"),
    [("dab", ["gaussian"]), ("dagtl", ["js", "pairwise_js"]), ("auto", ["gaussian", "pairwise_js"])],
)
def test_training_calls_the_fused_operators_both_ways(store, make_job, monkeypatch, method, operators):
    spies = []
    for operator, way in itertools.product(operators, ["forward", "backward"]):
        module = importlib.import_module(f"relens_kernels.pytorch.{operator}")
        spies.append(Mock(wraps=getattr(module, way)))
        monkeypatch.setattr(module, way, spies[-1])
    objective, batches = prepare(store, make_job(method))
    sum(objective(batches[0]).values()).backward()
    assert all(spy.called for spy in spies)


@pytest.mark.parametrize("method", ["dab", "auto"])
def test_an_objective_is_one_graph_that_never_waits_for_the_host(store, make_job, method):
    objective, batches = prepare(store, make_job(method, "dab.teacher_score=0.001"))
    compiled = torch.compile(objective, fullgraph=True, backend="eager")
    torch.testing.assert_close(compiled(batches[0]), objective(batches[0]))
    batch = batches[0]
    with FakeTensorMode(allow_non_fake_inputs=True):  # A fake tensor has no values, so any look at one fails.
        assert objective(batch).keys() >= {"source", "target", "alignment", "suppression"}


def test_the_projection_widens_the_gap_that_the_encoder_closes(store, make_job):
    objective, batches = prepare(store, make_job("dab"))
    encoder = objective.student.heads[0].class_tower[0].weight
    before = objective(batches[0])["alignment"]
    before.backward()
    for weight, sign in (objective.projection, 1), (encoder, -1):
        step = weight.grad * 1e-3 / weight.grad.norm() * weight.detach().norm()
        weight.data -= step
        assert sign * (objective(batches[0])["alignment"] - before) > 0
        weight.data += step


def test_divergence_stops_the_run(store, make_job):
    job = make_job("dagtl", "train.learning_rate=1e30")
    objective, batches = prepare(store, job)
    with pytest.raises(RelensError, match="diverged"):
        list(Trainer(objective, job.schedule, CPU).run(batches))


def test_two_ranks_have_one_ranks_gradient(store, make_job, tmp_path):
    job = make_job("dab", "dab.teacher_score=0.001")
    command = [
        sys.executable,
        Path(__file__).with_name("rank_gradient.py"),
        store.root,
        job.model_dump_json(),
        tmp_path,
    ]
    processes = [subprocess.Popen([*command, str(rank), str(ranks)]) for rank, ranks in [(0, 1), (0, 2), (1, 2)]]
    assert [process.wait(120) for process in processes] == [0, 0, 0]
    alone, first, second = (torch.load(tmp_path / name) for name in ("0-1", "0-2", "1-2"))
    assert torch.equal(first, second)
    assert (first - alone).norm() < 1e-3 * alone.norm()


def test_tau_is_one_for_equal_domains_and_zero_for_disjoint_ones():
    left, right = torch.tensor([[1.0, 0]] * 7), torch.tensor([[0.0, 1]] * 2)
    similarities = class_similarities({0: left, 1: left, 2: left}, {0: left * 3, 1: right, 3: right}, seed=0)
    assert similarities == pytest.approx({0: 1, 1: 0}, abs=1e-3)


@pytest.mark.parametrize(("tau", "layer"), [(0, 1), (0.758, 37), (0.721, 35), (0.93, 45), (0.65, 31), (0.88, 43)])
def test_the_first_trained_layer_is_the_papers(tau, layer):
    assert first_trained_layer(tau, 49) == layer
