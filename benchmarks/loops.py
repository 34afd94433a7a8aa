"""relens's training loop and a plain PyTorch one, on the same model, objective, frozen layers and batches."""

import contextlib
import itertools
import time
from collections.abc import Iterator
from pathlib import Path
from unittest.mock import patch

import torch
from torch.utils.data import DataLoader

from relens.config import Config
from relens.data.labels import dump_labels, true_labels
from relens.data.snapshot import Snapshot
from relens.models.kinds import dump_model
from relens.models.one_stage import OneStageDetector
from relens.steps.ingest import start_run
from relens.steps.run import Request
from relens.store.store import Store
from relens.training.job import Job
from relens.training.loop import Trainer, loader_options
from relens.training.rank import prepare
from relens_kernels import plain

FROZEN_LAYERS = 10  # What τ chooses on the real cameras.


def timing_job(store: Store, labelled: Path, config: Config, adapting: bool) -> Job:
    """A job with the work of a real one. Its "footage" is the source again, with the true boxes as its labels."""
    request = Request(camera="", source=str(labelled), footage=[str(labelled)], config=config)
    source = start_run(store.location, request).snapshots.source
    if not adapting:
        return Job(config=config, source=source)
    snapshot = Snapshot(store, source)
    return Job(
        config=config,
        source=source,
        footage=source,
        labels=store.put_blob(dump_labels(true_labels(snapshot))),
        start=store.put_blob(dump_model(OneStageDetector(config.model, len(snapshot.classes)))),
        frozen_layers=FROZEN_LAYERS,
    )


def relens_steps(store: Store, job: Job, device: torch.device) -> Iterator[object]:
    method, batches = prepare(store, job)
    return Trainer(method, job.schedule, device).run(batches)


def plain_steps(store: Store, job: Job, device: torch.device) -> Iterator[object]:
    """PyTorch's defaults and the textbook formulas: fp32 on a CPU, and eager AMP on a GPU.

    It keeps relens's loader, augmentation and target assignment, so the ratio credits none of those.
    """
    method, batches = prepare(store, job)
    method.to(device)
    for detector in method.student, method.teacher:
        detector.backbone.register_forward_pre_hook(lambda _, inputs: inputs[0].contiguous())
    weights = [weight for weight in method.parameters() if weight.requires_grad]
    optimiser = torch.optim.AdamW(weights, job.schedule.learning_rate)
    torch.backends.cudnn.benchmark = True
    with contextlib.ExitStack() as patches:
        for name in "dab.gaussian_moments", "dagtl.js_distance", "dagtl.pairwise_js_distance":
            patches.enter_context(patch(f"relens.methods.{name}", getattr(plain, name.partition(".")[2])))
        for batch in DataLoader(batches, None, **loader_options(device)):
            optimiser.zero_grad()
            with torch.autocast(device.type, torch.bfloat16, enabled=device.type == "cuda"):
                loss = sum(method(batch.to(device)).values())
            loss.backward()
            torch.nn.utils.clip_grad_norm_(weights, 10)
            optimiser.step()
            for average, value in zip(*method.averaged_tensors(), strict=True):
                average.lerp_(value, 0.01)
            yield loss


def seconds_for(steps: Iterator[object], count: int) -> float:
    """The time of the next `count` steps, loading included."""
    wait = torch.cuda.synchronize if torch.cuda.is_available() else lambda: None
    wait()
    started = time.perf_counter()
    taken = sum(1 for _ in itertools.islice(steps, count))
    wait()
    if taken < count:
        raise RuntimeError("The schedule ended before the measurement did.")
    return time.perf_counter() - started
