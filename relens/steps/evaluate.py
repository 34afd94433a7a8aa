"""Measure the exported candidate, the served model and the source model on the holdout."""

from typing import Any

from relens.data.snapshot import Snapshot
from relens.evaluation.gate import Contender, Contest
from relens.evaluation.holdout import measure_model
from relens.evaluation.metrics import Accuracy, Metrics
from relens.inference.runtime import ExportedModel
from relens.steps.step import Step, earlier
from relens.store.registry import Camera


def evaluate_models(store: str, run_id: str) -> Contest:
    with Step("evaluate", store, run_id) as step:
        run, source = step.run, earlier(step.run.source_model)
        served = Camera(step.store, run.request.camera).served()
        run.contest = Contest(
            candidate=_contender(step, "candidate", earlier(run.candidate_onnx), (run.adapted or source).weights),
            incumbent=_contender(step, "served model", served.checksum, served.weights) if served else None,
            source_only=_contender(step, "source model", earlier(run.source_onnx), source.weights),
        )
        return run.contest


def _contender(step: Step, name: str, checksum: str, weights: str) -> Contender:
    holdout = earlier(step.run.snapshots).holdout
    if holdout is None:
        return Contender(checksum=checksum, weights=weights)

    def on_holdout() -> Metrics | Accuracy:
        model = ExportedModel(step.store.blob(checksum))
        return measure_model(model, Snapshot(step.store, holdout), f"Measuring the {name}")

    kind: Any = Accuracy if step.config.model.task == "classify" else Metrics
    metrics = step.once(f"{name}'s figures", kind, (checksum, holdout), on_holdout)
    return Contender(checksum=checksum, weights=weights, metrics=metrics)
