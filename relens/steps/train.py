"""The two steps that train: the source model, and its adaptation."""

from relens.digests import file_digest
from relens.steps.step import Step, earlier
from relens.training.job import Job, Launch, Trained
from relens.weights import hub_file

SOURCE_MODEL, ADAPTED_MODEL = "source model", "adapted model"


def train_source_model(store: str, run_id: str, launch: Launch) -> None:
    with Step("source model", store, run_id) as step:
        config = step.config
        job = Job(config=config, source=earlier(step.run.snapshots).source)
        pretrained = file_digest(hub_file(config.model.backbone)) if config.model.pretrained else None
        inputs = job.source, config.model, config.source, config.seed, pretrained
        step.run.source_model = _trained(step, SOURCE_MODEL, inputs, job, launch)


def adapt_model(store: str, run_id: str, launch: Launch) -> None:
    with Step("train", store, run_id) as step:
        run, config = step.run, step.config
        if config.method == "source-only":
            return
        snapshots, transferability = earlier(run.snapshots), earlier(run.transferability)
        chosen = config.train.frozen_layers
        run.frozen_layers = (
            transferability.first_trained_layer - 1 if chosen is None else min(chosen, transferability.layers)
        )
        job = Job(
            config=config,
            source=snapshots.source,
            footage=snapshots.footage,
            labels=run.labels,
            start=earlier(run.source_model).weights,
            frozen_layers=run.frozen_layers,
        )
        inputs = job.model_dump(exclude={"config": {"data", "gate", "threshold"}})
        run.adapted = _trained(step, ADAPTED_MODEL, inputs, job, launch)


def _trained(step: Step, what: str, inputs: object, job: Job, launch: Launch) -> Trained:
    return step.once_at(
        what, Trained, inputs, lambda key: launch(step.store, job.model_copy(update={"result_key": key}))
    )
