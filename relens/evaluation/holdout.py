"""An exported model's figures on labelled frames."""

from relens.data.snapshot import Snapshot
from relens.evaluation.metrics import Accuracy, Metrics, measure, measure_accuracy
from relens.inference.runtime import MAP_MIN_SCORE, ExportedModel
from relens.progress import track


def measure_model(model: ExportedModel, holdout: Snapshot, task: str) -> Metrics | Accuracy:
    """`task` names the work in the progress display."""
    frames = track(range(len(holdout)), task, len(holdout))
    truth, pictures = [frame.boxes for frame in holdout.frames], (holdout.picture(i, model.card.size) for i in frames)
    if model.card.task == "classify":
        return measure_accuracy(truth, [model.detect(picture) for picture in pictures])
    return measure(truth, [model.detect(picture, MAP_MIN_SCORE) for picture in pictures])
