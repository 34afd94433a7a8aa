"""Export the candidate, and the source model that it is compared with."""

from relens.inference.bundle import ModelCard
from relens.steps.step import Step, earlier


def export_models(store: str, run_id: str) -> None:
    with Step("export", store, run_id) as step:
        run, source = step.run, earlier(step.run.source_model)
        run.source_onnx = _exported(step, "source model's ONNX", source.weights)
        run.candidate_onnx = _exported(step, "candidate's ONNX", (run.adapted or source).weights)


def _exported(step: Step, what: str, weights: str) -> str:
    classes, config = step.run.classes, step.config
    card = ModelCard(classes=classes, size=config.model.size, thresholds=[config.threshold] * len(classes))

    def export() -> str:
        from relens.models.checkpoint import load_detector
        from relens.models.export import export_onnx

        return step.store.put_blob(
            export_onnx(load_detector(step.store.blob(weights), config.model, len(classes)), card)
        )

    return step.once(what, str, ("onnx", weights, config.model, card), export)
