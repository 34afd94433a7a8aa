"""One process's part in a job: build the method and its batches, train, and on the first rank store the result."""

import numpy as np
import torch

from relens.data.labels import load_labels, true_labels
from relens.data.snapshot import Snapshot
from relens.hardware import best_device
from relens.methods.auto import Auto
from relens.methods.dab import Dab
from relens.methods.dagtl import Dagtl
from relens.methods.method import Method
from relens.methods.source_only import SourceOnly
from relens.models.checkpoint import dump_detector, load_detector
from relens.models.layers import freeze
from relens.models.one_stage import OneStageDetector
from relens.progress import track
from relens.store.folder import Store
from relens.training.batches import Batches
from relens.training.crops import Crops
from relens.training.job import Job, Trained
from relens.training.loop import Trainer
from relens.weights import hub_file

METHODS: dict[str, type[Method]] = {"auto": Auto, "dab": Dab, "dagtl": Dagtl}
_SOURCE_ZOOM, _FOOTAGE_ZOOM = 1.6, 1.3  # A fixed camera's vehicles keep their sizes.
_LOSS_POINTS = 50


def prepare(store: Store, job: Job, rank: int = 0, ranks: int = 1) -> tuple[Method, Batches]:
    config, schedule = job.config, job.schedule
    torch.manual_seed(config.seed)
    source = Snapshot(store, job.source)
    truth = true_labels(source)
    domains = [Crops(source, truth, config.model.size, schedule.crop, _SOURCE_ZOOM)]
    if job.start and job.footage:
        footage = Snapshot(store, job.footage)
        labels = load_labels(store.blob(job.labels)) if job.labels else true_labels(footage, source.classes)
        domains.append(Crops(footage, labels, config.model.size, schedule.crop, _FOOTAGE_ZOOM))
        student, kind = load_detector(store.blob(job.start), config.model, len(source.classes)), METHODS[config.method]
    else:
        pretrained = hub_file(config.model.backbone) if config.model.pretrained else None
        student, kind = OneStageDetector(config.model, len(source.classes), pretrained), SourceOnly
    freeze(student.train().layers()[: job.frozen_layers])
    class_counts = torch.from_numpy(np.concatenate([frame.scores for frame in truth]).sum(0))
    batches = Batches(list(zip(domains, schedule.crops(), strict=True)), schedule.steps, config.seed, rank, ranks)
    return kind(student, config, class_counts), batches


def train(store: Store, job: Job, rank: int = 0, ranks: int = 1) -> None:
    method, batches = prepare(store, job, rank, ranks)
    steps = Trainer(method, job.schedule, best_device(rank)).run(batches)
    task = f"Adapting ({job.config.method})" if job.start else "Training the source model"
    totals: dict[str, torch.Tensor] = {}
    stretch = torch.arange(len(batches)) * min(_LOSS_POINTS, len(batches)) // len(batches)
    for number, terms in enumerate(track(steps, task, len(batches)) if rank == 0 else steps):
        for name, loss in terms.items():
            totals.setdefault(name, loss.new_zeros(int(stretch[-1]) + 1))[int(stretch[number])] += loss
    if rank == 0:
        losses = {name: (total.cpu() / stretch.bincount()).tolist() for name, total in totals.items()}
        trained = Trained(weights=store.put_blob(dump_detector(method.teacher)), losses=losses)
        store.write(job.result_key, trained.model_dump_json().encode())
