import importlib
import itertools
import subprocess
import sys
from pathlib import Path
from unittest.mock import Mock

import numpy as np
import pytest
import torch
from in_process import started
from PIL import Image
from torch._subclasses import FakeTensorMode

from relens.config import load_config
from relens.data.labels import Labels, dump_labels, true_labels
from relens.data.listing import list_footage
from relens.data.reading import Loaded, Reader
from relens.data.snapshot import Snapshot, write_snapshot
from relens.errors import RelensError
from relens.methods.transferability import class_similarities, first_trained_layer
from relens.models.kinds import dump_model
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
        snapshots = started(store, "", scenes.source, scenes.footage).snapshots
        torch.manual_seed(0)
        labels = dump_labels(true_labels(Snapshot(store, snapshots.source))[:12])
        return Job(
            config=config,
            source=snapshots.source,
            footage=snapshots.footage,
            labels=store.put_blob(labels) if labelled and method == "auto" else None,
            source_boxes=store.put_blob(labels),
            start=store.put_blob(dump_model(OneStageDetector(config.model, 3))),
            frozen_layers=frozen_layers,
        )

    return make


def test_a_mosaic_has_four_parts_and_their_boxes(store, tmp_path):
    for number, colour in enumerate(["red", "lime", "blue"]):
        image = Image.new("RGB", (300, 300), colour)
        image.paste("white", (120, 130, 150, 150))
        image.save(tmp_path / f"{number}.png")
    snapshot = Snapshot(store, write_snapshot(store, map(Loaded.stored, Reader(list_footage(tmp_path), 64, ""))))
    labels = [Labels(np.array([[120.0, 130, 150, 150]]), np.ones((1, 1)))] * 3
    crops, counts = Crops(snapshot, labels, 300, 128, zoom=1.3, mosaic=1), []
    for seed in range(20):
        pixels, found = crops.draw(np.random.default_rng(seed))
        boxed = np.zeros((128, 128), dtype=bool)
        for left, top, right, bottom in found.xyxy.round().astype(int):
            boxed[top:bottom, left:right] = True
        assert (boxed != (pixels.min(-1) > 128)).sum() <= 0.15 * boxed.sum() + 40
        counts.append((len(found.xyxy), len({tuple(pixels[y, x]) for y in (0, -1) for x in (0, -1)})))
    assert np.max(counts, axis=0).tolist() >= [4, 3]


@pytest.mark.parametrize(
    ("method", "setting", "terms"),
    [
        ("dagtl", "seed=0", {"source", "image", "object"}),
        ("dagtl", "dagtl.images=false", {"source", "object"}),
        ("dagtl", "dagtl.objects=false", {"source", "image"}),
        ("dab", "dab.alignment=0", {"source", "target", "suppression"}),
        ("dab", "dab.suppression=0", {"source", "target", "alignment"}),
    ],
)
def test_a_switch_takes_its_term_out(store, make_job, method, setting, terms):
    objective, batches = prepare(store, make_job(method, setting))
    assert objective(batches[0]).keys() - {"labels"} == terms


def test_class_weights_are_the_papers_ratios(store, make_job):
    weighted, batches = prepare(store, make_job("dagtl"))
    plain, _ = prepare(store, make_job("dagtl", "dagtl.class_weights=false"))
    assert weighted(batches[0])["source"] != plain(batches[0])["source"]
    weights = type(weighted)(weighted.student, weighted.config, torch.tensor([80.0, 16, 4])).class_weights
    assert (weights / weights[0]).tolist() == pytest.approx([1, 5, 20])


def test_the_source_model_outvotes_a_teacher_that_has_lost_a_box(store, make_job):
    objective, batches = prepare(store, make_job("dab"))
    batch = batches[0]
    anchors, labels = batch.targets(batch.target), objective.pseudo_labels(batch)
    assert objective.teacher(batch.plain)[1].max() < 0.05
    assert torch.equal(labels.scores.sum(1), anchors.scores.sum(1)) and anchors.scores.any()


def test_the_papers_schedule_drops_the_rate_and_slows_the_backbone(store, make_job):
    job = make_job("dagtl", "train={optimiser: sgd, learning_rate: 0.01, backbone_rate: 0.1, drop_at: 0.5}")
    objective, batches = prepare(store, job)
    trainer = Trainer(objective, job.schedule, CPU)
    backbone, head = next(objective.student.backbone.parameters()), objective.student.heads[0].classify.weight
    groups = trainer._optimiser.param_groups
    rates = [
        [group["lr"] for weight in (backbone, head) for group in groups if weight in set(group["params"])]
        for _ in trainer.run(batches)
    ]
    assert isinstance(trainer._optimiser, torch.optim.SGD)
    np.testing.assert_allclose(rates, [[1e-3, 1e-2]] * 3 + [[1e-4, 1e-3]] * 3)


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
    statistics = set() if job.labels else {name for name in backbone if "running" in name}
    assert same & backbone == {name for name in backbone if name.startswith(prefixes)} | statistics != set()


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
        store.location,
        job.model_dump_json(),
        tmp_path,
    ]
    processes = [subprocess.Popen([*command, str(rank), str(ranks)]) for rank, ranks in [(0, 1), (0, 2), (1, 2)]]
    assert [process.wait(120) for process in processes] == [0, 0, 0]
    alone, first, second = (torch.load(tmp_path / name) for name in ("0-1", "0-2", "1-2"))
    assert torch.equal(first, second)
    assert torch.equal(torch.load(tmp_path / "weights-0"), torch.load(tmp_path / "weights-1"))
    assert (first - alone).norm() < 1e-3 * alone.norm()


def test_tau_is_one_for_equal_domains_and_zero_for_disjoint_ones():
    left, right = torch.tensor([[1.0, 0]] * 7), torch.tensor([[0.0, 1]] * 2)
    similarities = class_similarities({0: left, 1: left, 2: left}, {0: left * 3, 1: right, 3: right}, seed=0)
    assert similarities == pytest.approx({0: 1, 1: 0}, abs=1e-3)


def test_the_first_trained_layer_is_table_3s():
    taus = [0.758, 0.721, 0.93, 0.65, 0.72, 0.775, 0.7, 0.68, 0.836, 0.88, 0.67]
    layers = [37, 35, 45, 31, 35, 38, 34, 33, 41, 43, 32]
    assert [first_trained_layer(tau, 49) for tau in taus] == pytest.approx(layers, abs=1)
    assert first_trained_layer(0, 49) == 1
