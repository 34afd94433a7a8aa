"""The pipeline's steps as KFP components. Each takes the store and the run's id, and passes the id on.

KFP copies only a component's own source into its task, so each imports what it needs.
"""

from kfp import dsl
from kfp.dsl import HTML, Metrics, Output

DEFAULT_IMAGE = "relens-python:local"
component = dsl.component(base_image=DEFAULT_IMAGE, install_kfp_package=False)


@component
def ingest(store: str, run: str, camera: str, source: str, footage: list, holdout: str, config: str) -> str:
    from relens.config import Config
    from relens.steps.ingest import start_run
    from relens.steps.run import Request
    from relens.store.registry import check_camera_name

    request = Request(
        camera=check_camera_name(camera),
        source=source,
        footage=footage,
        holdout=holdout or None,
        config=Config.model_validate_json(config),
    )
    return start_run(store, request, run)


@component
def source_model(store: str, run: str) -> str:
    from relens.steps.train import train_source_model
    from relens_components.job import launch

    train_source_model(store, run, launch)
    return run


@component
def score(store: str, run: str, metrics: Output[Metrics]) -> str:
    from relens.steps.score import score_transferability

    metrics.log_metric("tau", score_transferability(store, run).tau)
    return run


@component
def label(store: str, run: str) -> str:
    from relens.steps.label import label_footage

    label_footage(store, run)
    return run


@component
def train(store: str, run: str) -> str:
    from relens.steps.train import adapt_model
    from relens_components.job import launch

    adapt_model(store, run, launch)
    return run


@component
def export(store: str, run: str) -> str:
    from relens.steps.export import export_models

    export_models(store, run)
    return run


@component
def evaluate(store: str, run: str, metrics: Output[Metrics]) -> str:
    from relens.steps.evaluate import evaluate_models

    for name, contender in evaluate_models(store, run):
        if contender and contender.metrics:
            figure, value = contender.metrics.headline
            metrics.log_metric(f"{name}_{figure.lower()}", value)
    return run


@component
def gate(store: str, run: str) -> bool:
    from relens.steps.gate import gate_candidate

    return gate_candidate(store, run)


@component
def promote(store: str, run: str) -> str:
    from relens.steps.gate import promote_candidate

    promote_candidate(store, run)
    return run


@component
def report(store: str, run: str, page: Output[HTML]) -> None:
    from pathlib import Path

    from relens.steps.report import write_report

    Path(page.path).write_bytes(write_report(store, run))
