"""The two steps that train: the source model, and its adaptation."""

import sys

from relens.digests import file_digest
from relens.progress import note
from relens.steps.run import Run
from relens.steps.step import Step, earlier, result_key
from relens.store.leases import lease
from relens.training.job import Job, Launch, Trained
from relens.weights import pretrained_file

SOURCE_MODEL, ADAPTED_MODEL = "source model", "adapted model"


def train_source_model(store: str, run_id: str, launch: Launch) -> None:
    with Step("source model", store, run_id) as step:
        config = step.config
        backbone = config.model.pretrained_backbone
        # A classifier keeps its pretrained backbone until τ has said how much of it should change.
        frozen = sys.maxsize if backbone and config.model.task == "classify" else 0
        job = Job(config=config, source=earlier(step.run.snapshots).source, frozen_layers=frozen)
        pretrained = backbone and file_digest(pretrained_file(step.store, backbone))
        inputs = job.source, config.model, config.source, config.seed, pretrained
        step.run.source_model = trained(step, SOURCE_MODEL, inputs, job, launch)


def adapt_model(store: str, run_id: str, launch: Launch) -> None:
    with Step("train", store, run_id) as step:
        run, config = step.run, step.config
        if config.method == "source-only":
            return
        job = adaptation_job(run)
        run.frozen_layers = job.frozen_layers
        run.adapted = trained(step, ADAPTED_MODEL, job.inputs, job, launch)


def adaptation_job(run: Run) -> Job:
    config, snapshots, transferability = run.request.config, earlier(run.snapshots), earlier(run.transferability)
    chosen = config.train.frozen_layers
    if (
        chosen is None
        and config.method == "auto"
        and config.model.task == "classify"
        and config.model.pretrained_backbone
    ):
        chosen = transferability.layers  # Its labels come from these features, so tuning them only costs time.
    return Job(
        config=config,
        source=snapshots.source,
        footage=snapshots.footage,
        labels=run.labels,
        source_boxes=run.source_boxes,
        size=run.size,
        start=(run.parent or earlier(run.source_model)).weights,
        frozen_layers=transferability.first_trained_layer - 1
        if chosen is None
        else min(chosen, transferability.layers),
    )


def trained(step: Step, what: str, inputs: object, job: Job, launch: Launch) -> Trained:
    """Of several runs that want the same model, one trains it while the others wait."""
    job = job.model_copy(update={"result_key": result_key(Trained, inputs), "run": step.run.id})
    if known := step.reused(what, Trained, job.result_key):
        return known
    with lease(step.store.backend, job.name, lambda: note(f"Another run is or was training the {what}; waiting.")):
        if known := step.reused(what, Trained, job.result_key):
            return known
        launch(step.store, job)
    step.computed(what)
    return earlier(step.store.get(job.result_key, Trained))
