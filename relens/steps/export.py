"""Export the candidate, in float and in INT8, and the source model that it is compared with."""

from typing import TYPE_CHECKING

from relens.config import Config
from relens.data.labels import load_labels
from relens.data.replay import looks_of
from relens.data.snapshot import Snapshot
from relens.evaluation.drift import usual_looks
from relens.evaluation.thresholds import fitted_thresholds
from relens.inference.bundle import ModelCard
from relens.inference.preprocessing import model_input
from relens.inference.runtime import ExportedModel
from relens.steps.features import domain_features
from relens.steps.step import Step, earlier

if TYPE_CHECKING:
    from relens.models.model import Model

_USUAL_THRESHOLD = 0.4
_CALIBRATION_FRAMES = 16


def export_models(store: str, run_id: str) -> None:
    with Step("export", store, run_id) as step:
        run, source, config = step.run, earlier(step.run.source_model), step.config
        card, snapshots = model_card(config, run.classes), earlier(run.snapshots)
        inputs = "onnx", source.weights, config.model, card
        run.source_onnx = step.once("source model's ONNX", str, inputs, lambda: _exported(step, source.weights, card))

        weights, parent = (run.adapted or source).weights, run.parent if run.adapted else None
        lineage = {"method": config.method, "code_version": run.code_version, "weights": weights}
        lineage |= {
            "started_from": (parent or source).weights,
            "source": snapshots.source,
            "footage": snapshots.footage,
        }
        labels = run.labels if config.threshold is None and config.model.task == "detect" else None
        described = card.model_copy(update={"lineage": lineage, "size": run.size or card.size})
        fitted = "candidate", config.model, described, labels
        run.candidate_onnx = onnx = step.once("ONNX", str, fitted, lambda: _candidate(step, weights, described, labels))
        if config.gate.int8 and config.model.kind == "one-stage" and (snapshots.holdout or run.reference):
            run.candidate_int8 = step.once("INT8", str, ("int8", onnx), lambda: _quantised(step, onnx, described.size))
        run.features = domain_features(step)


def model_card(config: Config, classes: list[str]) -> ModelCard:
    thresholds = [_USUAL_THRESHOLD if config.threshold is None else config.threshold] * len(classes)
    model = config.model
    return ModelCard(task=model.task, classes=classes, size=model.size, thresholds=thresholds, ignore=config.ignore)


def _model(step: Step, weights: str) -> "Model":
    from relens.models.kinds import load_model

    return load_model(step.store.blob(weights), step.config.model, len(step.run.classes))


def _exported(step: Step, weights: str, card: ModelCard) -> str:
    from relens.models.export import export_onnx

    return step.store.put_blob(export_onnx(_model(step, weights), card))


def _candidate(step: Step, weights: str, card: ModelCard, labels: str | None) -> str:
    """With the footage's `labels`, the thresholds are fitted to them."""
    from relens.models.export import export_onnx

    footage, card = Snapshot(step.store, earlier(step.run.snapshots).footage), card.model_copy()
    if card.task == "detect":
        card.looks, card.usual_distance = usual_looks(looks_of(footage))
    if labels:
        exported = ExportedModel(export_onnx(_model(step, weights), card))
        card.thresholds = fitted_thresholds(exported, footage, load_labels(step.store.blob(labels)))
    return _exported(step, weights, card)


def _quantised(step: Step, onnx: str, size: int) -> str:
    from relens.models.quantise import quantise

    footage = Snapshot(step.store, earlier(step.run.snapshots).footage)
    images = (model_input(footage.picture(index, size)) for index in footage.spread(_CALIBRATION_FRAMES))
    return step.store.put_blob(quantise(step.store.blob(onnx), images))
