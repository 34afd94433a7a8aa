"""Training and measuring variants of one adaptation, through the pipeline's own steps.

Every result is kept in the store under its inputs, so a benchmark that is started again goes on where it stopped.
"""

import argparse
import multiprocessing
import os
from collections.abc import Iterable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path

import torch
from filelock import FileLock

from relens.config import Config, gpu_count, load_config
from relens.data.labels import dump_labels, true_labels
from relens.data.listing import list_input
from relens.data.records import Box
from relens.data.snapshot import Snapshot
from relens.digests import key_of
from relens.evaluation.holdout import assess, detect_all
from relens.evaluation.metrics import Accuracy, Metrics
from relens.inference.runtime import MAP_MIN_SCORE, ExportedModel
from relens.models.export import export_onnx
from relens.models.kinds import load_model
from relens.steps.export import model_card
from relens.steps.ingest import start_run
from relens.steps.label import label_footage
from relens.steps.outside_boxes import OutsideBoxes
from relens.steps.run import Request, Run, load_run
from relens.steps.score import score_transferability
from relens.steps.step import Step
from relens.steps.train import adaptation_job, train_source_model, trained
from relens.steps.trial import Trial
from relens.store.store import Store
from relens.training.job import Launch
from relens.training.rank import train
from relens_components.processes import ALLOCATOR


@dataclass(frozen=True)
class Experiment:
    store: str
    source: Path
    footage: Path
    holdout: Path
    common: tuple[str, ...]
    """Settings of the source model, τ and the labels, which variants share."""
    variant: tuple[str, ...] | None = None
    """Settings of the adaptation. None leaves the source model as it is."""
    oracle: Path | None = None
    """The footage's true labels, to train on."""
    reserves: bool = False
    """Adapt as a user with no holdout does, with some footage reserved. It needs `tested_on`."""
    tested_on: "Experiment | None" = None
    """Whose holdout to use, if not this one's."""
    tested_size: int | None = None
    launch: Launch | None = None
    """What trains the adaptation, if it is a baseline that relens does not have."""
    outside: str | None = None
    """A detector to measure as it comes, in the place of any training."""

    def but(self, *variant: str, **changes) -> "Experiment":
        return replace(self, variant=(*(self.variant or ()), *variant), **changes)

    @property
    def config(self) -> Config:
        return load_config("cpu", settings=[*self.common, *(self.variant or ())])

    def run(self) -> Run:
        """A run that has come as far as the labels, with this variant's settings."""
        config = replace(self, variant=None).config
        rest = {"camera": "benchmark"} if self.reserves else {"camera": "", "holdout": str(self.holdout)}
        request = Request(source=str(self.source), footage=[str(self.footage)], config=config, **rest)
        store = Store(self.store)
        run_id = f"benchmark-{key_of(request)[:16]}"
        with FileLock(store.path(f".{run_id}.lock")):
            if not store.exists(f"runs/{run_id}/run.json") or not _is_ready(load_run(store, run_id)):
                start_run(self.store, request, run_id)
                train_source_model(self.store, run_id, train)
                score_transferability(self.store, run_id)
                label_footage(self.store, run_id)
        run = load_run(store, run_id)
        run.request.config = self.config
        return run

    def weights(self) -> str:
        run = self.run()
        if self.variant is None:
            return run.source_model.weights
        step, job = Step("benchmark", self.store, run.id), adaptation_job(run)
        if run.request.config.method == "source-only":  # More steps on the source, so that it has had as many.
            job.footage = job.source_boxes = None
        if self.oracle:
            job.labels = self._true_labels(step.store, run)
        elif run.request.config.method != "auto":
            job.labels = None
        inputs = (job.inputs, self.launch.__name__) if self.launch else job.inputs
        return trained(step, "model", inputs, job, self.launch or train).weights

    def exported(self) -> tuple[torch.nn.Module, ExportedModel]:
        run, config = self.run(), self.config
        model = load_model(Store(self.store).blob(self.weights()), config.model, len(run.classes))
        size = self.tested_size or (self.variant is not None and run.size) or config.model.size
        card = model_card(config, run.classes).model_copy(update={"size": size})
        return model, ExportedModel(export_onnx(model, card), threads=torch.get_num_threads())

    def measure(self) -> Metrics | Accuracy:
        """The exported file's figures on the holdout."""
        run = (self.tested_on or self).run()
        holdout = Trial(Step("benchmark", self.store, run.id), run.snapshots.holdout, "the holdout")
        if self.outside:
            return holdout.measure_baseline(OutsideBoxes(holdout.step, self.outside, MAP_MIN_SCORE)).metrics
        return assess(holdout.frames, self.detections(), self.config.model.task)[0]

    def detections(self, frames: str | None = None) -> list[tuple[Box, ...]]:
        """The exported file's boxes on each frame of the holdout, or of another snapshot."""
        step = Step("benchmark", self.store, self.run().id)
        frames = frames or (self.tested_on or self).run().snapshots.holdout

        def detect() -> list[tuple[Box, ...]]:
            snapshot = Snapshot(step.store, frames)
            return detect_all(self.exported()[1], snapshot, range(len(snapshot)), "Measuring")

        return step.once("", list[tuple[Box, ...]], (self.weights(), frames, self.tested_size), detect)

    def _true_labels(self, store: Store, run: Run) -> str:
        boxes = {entry.path.name: entry.boxes for entry in list_input(self.oracle).entries}
        footage = Snapshot(store, run.snapshots.footage)
        labelled = footage.labelled([boxes[Path(frame.name).name] for frame in footage.frames], run.classes)
        return store.put_blob(dump_labels(true_labels(Snapshot(store, labelled))))


def _is_ready(run: Run) -> bool:
    return "label" in run.steps and not run.failure


def measure_all(experiments: Iterable[Experiment]) -> dict[Experiment, Metrics | Accuracy]:
    """On a CPU each core takes experiments of its own, which is faster than sharing one."""
    experiments = list(dict.fromkeys(experiments))
    os.environ.update(ALLOCATOR if gpu_count() else ALLOCATOR | {"OMP_NUM_THREADS": "1"})
    with ProcessPoolExecutor(1 if gpu_count() else None, multiprocessing.get_context("spawn")) as pool:
        return dict(zip(experiments, pool.map(Experiment.measure, experiments), strict=True))


def parser_for(description: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--data", type=Path, required=True, help="the folder that holds the data sets")
    parser.add_argument(
        "--store", type=lambda path: Store(path, create=True).location, required=True, help="where results are kept"
    )
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE", help="a setting for every run")
    return parser
