"""Export the candidate, and the source model that it is compared with."""

from relens.config import Config
from relens.inference.bundle import ModelCard
from relens.steps.step import Step, earlier


def export_models(store: str, run_id: str) -> None:
    with Step("export", store, run_id) as step:
        run, source = step.run, earlier(step.run.source_model)
        run.source_onnx = _exported(step, "source model's ONNX", source.weights)
        run.candidate_onnx = _exported(step, "candidate's ONNX", (run.adapted or source).weights)


def model_card(config: Config, classes: list[str]) -> ModelCard:
    thresholds = [config.threshold] * len(classes)
    return ModelCard(task=config.model.task, classes=classes, size=config.model.size, thresholds=thresholds)


def _exported(step: Step, what: str, weights: str) -> str:
    classes, config = step.run.classes, step.config
    card = model_card(config, classes)

    def export() -> str:
        from relens.models.export import export_onnx
        from relens.models.kinds import load_model

        return step.store.put_blob(export_onnx(load_model(step.store.blob(weights), config.model, len(classes)), card))

    return step.once(what, str, ("onnx", weights, config.model, card), export)
