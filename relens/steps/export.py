"""Export the candidate, and the source model that it is compared with."""

from relens.config import Config
from relens.data.labels import load_labels
from relens.data.snapshot import Snapshot
from relens.evaluation.thresholds import fitted_thresholds
from relens.inference.bundle import ModelCard
from relens.inference.runtime import ExportedModel
from relens.steps.step import Step, earlier

_USUAL_THRESHOLD = 0.4


def export_models(store: str, run_id: str) -> None:
    with Step("export", store, run_id) as step:
        run, source, config = step.run, earlier(step.run.source_model), step.config
        fit_to = run.labels if config.threshold is None and config.model.task == "detect" else None
        run.source_onnx = _exported(step, "source model's ONNX", source.weights)
        run.candidate_onnx = _exported(step, "candidate's ONNX", (run.adapted or source).weights, fit_to)


def model_card(config: Config, classes: list[str]) -> ModelCard:
    thresholds = [_USUAL_THRESHOLD if config.threshold is None else config.threshold] * len(classes)
    model = config.model
    return ModelCard(task=model.task, classes=classes, size=model.size, thresholds=thresholds, ignore=config.ignore)


def _exported(step: Step, what: str, weights: str, labels: str | None = None) -> str:
    """With the footage's `labels`, the thresholds are fitted to them."""
    config, store, card = step.config, step.store, model_card(step.config, step.run.classes)

    def export() -> str:
        from relens.models.export import export_onnx
        from relens.models.kinds import load_model

        model = load_model(store.blob(weights), config.model, len(card.classes))
        if labels:
            exported, footage = ExportedModel(export_onnx(model, card)), earlier(step.run.snapshots).footage
            card.thresholds = fitted_thresholds(exported, Snapshot(store, footage), load_labels(store.blob(labels)))
        return store.put_blob(export_onnx(model, card))

    return step.once(what, str, ("onnx", weights, config.model, card, labels), export)
