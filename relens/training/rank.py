"""One process's part in a job: build the method and its batches, train, and on the first rank store the result."""

import contextlib

import numpy as np
import torch

from relens.data.labels import Labels, load_labels, sure_labels, true_labels
from relens.data.snapshot import Snapshot
from relens.data.zones import Zones
from relens.errors import StoreError
from relens.hardware import best_device, has_bf16
from relens.methods.auto import Auto
from relens.methods.auto_classifier import AutoClassifier
from relens.methods.dab import Dab
from relens.methods.dagtl import Dagtl
from relens.methods.dagtl_classifier import DagtlClassifier
from relens.methods.method import LABELS, Method
from relens.methods.scenery import without_scenery
from relens.methods.source_only import SourceOnly
from relens.models.classifier import Classifier
from relens.models.kinds import build_model, dump_model, load_model
from relens.progress import note, track
from relens.store.store import Store
from relens.training.batches import Batches, Sampler
from relens.training.checkpoints import Checkpoints
from relens.training.crops import Crops
from relens.training.curves import Curves
from relens.training.images import Images
from relens.training.job import Job, Trained
from relens.training.loop import Trainer
from relens.training.trunk_outputs import TrunkOutputs
from relens.weights import pretrained_file

METHODS: dict[str, dict[str, type[Method]]] = {
    "detect": {"auto": Auto, "dab": Dab, "dagtl": Dagtl},
    "classify": {"auto": AutoClassifier, "dagtl": DagtlClassifier},
}
_SOURCE_ZOOM, _FOOTAGE_ZOOM = 1.6, 1.3  # A fixed camera's vehicles keep their sizes.
_LEAST_SOUGHT = 0.1


def prepare(store: Store, job: Job, rank: int = 0, ranks: int = 1) -> tuple[Method, Batches]:
    config, schedule = job.config, job.schedule
    torch.manual_seed(config.seed)
    source = Snapshot(store, job.source)
    if job.start:
        student = load_model(store.blob(job.start), config.model, len(source.classes))
    else:
        name = config.model.pretrained_backbone
        student = build_model(config.model, len(source.classes), pretrained_file(store, name) if name else None)
    student.train().freeze(job.frozen_layers)
    if job.footage and not job.labels:  # With no labels to retrain the head on, the footage's statistics do harm.
        student.freeze_statistics()

    def sampler(
        snapshot: Snapshot, labels: list[Labels], zoom: float, zones: Zones = (), size: int | None = None
    ) -> Sampler:
        if isinstance(student, Classifier):
            return Images(TrunkOutputs(store, student, snapshot, config.model.size), labels)
        return Crops(snapshot, labels, size or config.model.size, schedule.crop, zoom, schedule.mosaic, zones)

    truth = true_labels(source)
    samplers = [sampler(source, truth, _SOURCE_ZOOM)]
    counts: tuple[int, ...] = (schedule.batch,)
    kind: type[Method] = SourceOnly
    if job.footage:
        footage = Snapshot(store, job.footage)
        labels = _footage_labels(store, job, footage, source.classes)
        samplers.append(sampler(footage, labels, _FOOTAGE_ZOOM, config.ignore, job.size))
        counts, kind = schedule.crops(), METHODS[config.model.task][config.method]
    class_counts = torch.from_numpy(np.concatenate([frame.scores for frame in truth]).sum(0))
    domains = list(zip(samplers, counts, strict=True))
    batches = Batches(domains, schedule.steps, config.seed, job.labels is not None, rank, ranks)
    return kind(student, config, class_counts), batches


def _footage_labels(store: Store, job: Job, footage: Snapshot, classes: list[str]) -> list[Labels]:
    if job.labels:
        return load_labels(store.blob(job.labels))
    if job.source_boxes:
        boxes = [sure_labels(frame, _LEAST_SOUGHT) for frame in load_labels(store.blob(job.source_boxes))]
        return boxes if job.config.method == "dagtl" else without_scenery(boxes)  # DAGTL learns from none of them.
    return true_labels(footage, classes)  # Footage has no boxes.


def train(store: Store, job: Job, rank: int = 0, ranks: int = 1) -> None:
    method, batches = prepare(store, job, rank, ranks)
    device = best_device()
    trainer, curves, checkpoints = Trainer(method, job.schedule, device), Curves(len(batches)), Checkpoints(store, job)
    if state := checkpoints.load():
        trainer.restore(state)
        curves.restore(state)
    steps = trainer.run(batches, curves.done)
    if rank > 0:
        for _ in steps:
            pass
        return

    def write_events() -> None:
        with contextlib.suppress(StoreError):
            folder = f"runs/{job.run or job.name}/tensorboard/{'adaptation' if job.start else 'source'}"
            store.write(f"{folder}/events.out.tfevents.0", curves.events())

    if curves.done:
        note(f"Resuming from step {curves.done} of {len(batches)}.")
    task = f"Adapting ({job.config.method})" if job.footage else "Training the source model"
    for terms in track(steps, task, len(batches) - curves.done):
        curves.add(terms)
        if checkpoints.due and curves.done < len(batches):
            checkpoints.save(trainer.state() | curves.state())
            write_events()
    losses, weights = curves.means(), store.put_blob(dump_model(method.teacher))
    form = f"Triton kernels on {torch.cuda.get_device_name()}" if device.type == "cuda" else "PyTorch forms on the CPU"
    kernels = f"{form}, in {'bf16' if has_bf16(device) else 'fp32'}, over {ranks} process{'es' * (ranks > 1)}"
    labels = losses.pop(LABELS, [])
    store.put(job.result_key, Trained(weights=weights, losses=losses, labels=labels, kernels=kernels))
    checkpoints.remove()
    write_events()
