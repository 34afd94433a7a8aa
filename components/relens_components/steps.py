"""The pipeline's steps as KFP components. Each takes the store and the run's id, and passes the id on.

KFP copies only a component's own source into its task, so each imports what it needs.
"""

from kfp import dsl
from kfp.dsl import HTML, Metrics, Output, PipelineTaskFinalStatus

component = dsl.component(base_image="relens-pipeline", install_kfp_package=False)


@component
def ingest(store: str, run: str, job: str, camera: str, source: str, footage: list, holdout: str, config: str) -> str:
    """The run's id, or nothing if there is nothing new."""
    from relens.config import Config
    from relens.steps.ingest import start_run
    from relens.steps.run import Request
    from relens.store.registry import check_camera_name
    from relens_components.processes import reporting

    with reporting("The ingest step"):
        settings = Config.model_validate_json(config)
        inputs = {"source": source, "footage": footage, "holdout": holdout or None}
        request = Request.model_validate(inputs | {"camera": check_camera_name(camera), "config": settings})
        started = start_run(store, request, run or job)
    return started.id if started.snapshots else ""


@component
def source_model(store: str, run: str) -> str:
    from relens.steps.train import train_source_model
    from relens_components.job import launch
    from relens_components.processes import reporting

    with reporting("The source model step"):
        train_source_model(store, run, launch)
    return run


@component
def score(store: str, run: str, metrics: Output[Metrics]) -> str:
    from relens.steps.score import score_transferability
    from relens_components.processes import reporting

    with reporting("The score step"):
        metrics.log_metric("tau", score_transferability(store, run).tau)
    return run


@component
def label(store: str, run: str) -> str:
    from relens.steps.label import label_footage
    from relens_components.processes import reporting

    with reporting("The label step"):
        label_footage(store, run)
    return run


@component
def train(store: str, run: str) -> str:
    from relens.steps.train import adapt_model
    from relens_components.job import launch
    from relens_components.processes import reporting

    with reporting("The train step"):
        adapt_model(store, run, launch)
    return run


@component
def export(store: str, run: str) -> str:
    from relens.steps.export import export_models
    from relens_components.processes import reporting

    with reporting("The export step"):
        export_models(store, run)
    return run


@component
def evaluate(store: str, run: str, metrics: Output[Metrics]) -> str:
    from relens.steps.evaluate import evaluate_models
    from relens_components.processes import reporting

    with reporting("The evaluate step"):
        for name, value in evaluate_models(store, run).figures().items():
            metrics.log_metric(name, value)
    return run


@component
def gate(store: str, run: str) -> bool:
    from relens.steps.gate import gate_candidate
    from relens_components.processes import reporting

    with reporting("The gate step"):
        return gate_candidate(store, run)


@component
def promote(store: str, run: str) -> str:
    from relens.steps.gate import promote_candidate
    from relens_components.processes import reporting

    with reporting("The promote step"):
        promote_candidate(store, run)
    return run


@component
def report(store: str, run: str, page: Output[HTML]) -> None:
    from pathlib import Path

    from relens.steps.report import write_report
    from relens_components.processes import reporting

    with reporting("The report step"):
        Path(page.path).write_bytes(write_report(store, run))


@component
def finish(store: str, run: str, job: str, camera: str, status: PipelineTaskFinalStatus) -> None:
    from relens.steps.finish import finish_run
    from relens_components.processes import reporting

    with reporting("The finish step"):
        finish_run(store, run or job, camera, status.state == "SUCCEEDED")
