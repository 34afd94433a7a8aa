"""Run the source model over the footage, and score how well it transfers."""

import statistics
from typing import TYPE_CHECKING, Literal, cast

from relens.data.labels import dump_labels, load_labels, sure_labels, true_labels
from relens.data.snapshot import Snapshot
from relens.progress import note, track
from relens.steps.run import Transferability
from relens.steps.step import Step, earlier

if TYPE_CHECKING:
    from torch import Tensor

    from relens.models.model import Model

_LEAST_KEPT, _LEAST_CROPPED = 0.05, 0.3


def score_transferability(store: str, run_id: str) -> Transferability:
    with Step("score", store, run_id) as step:
        run, snapshots = step.run, earlier(step.run.snapshots)
        inputs = earlier(run.source_model).weights, step.config.model, snapshots.footage
        if step.config.model.task == "detect":
            run.source_boxes = source_boxes(step, snapshots.footage)
        inputs_of_tau = inputs, snapshots.source, step.config.seed
        run.transferability = step.once("τ", Transferability, inputs_of_tau, lambda: _transferability(step))
        if not run.transferability.per_class:
            note("The source model is sure of no vehicle in the footage, so τ is 0 and no layer is frozen.")
        return run.transferability


def image_features(step: Step, pool: Literal["mean", "amax"]) -> tuple["Tensor", "Tensor", "Tensor"]:
    """From a classifier's backbone: the source's pooled features, their classes, and the footage's features."""
    import torch

    from relens.models.classifier import Classifier
    from relens.training.trunk_outputs import TrunkOutputs

    model, snapshots = cast(Classifier, _source_model(step)), earlier(step.run.snapshots)
    model.freeze(len(model.layers()))
    source, footage = Snapshot(step.store, snapshots.source), Snapshot(step.store, snapshots.footage)
    ours, theirs = (
        TrunkOutputs(step.store, model, snapshot, step.config.model.size).pooled(getattr(torch, pool))
        for snapshot in (source, footage)
    )
    return ours, torch.tensor([frame.scores.argmax() for frame in true_labels(source)]), theirs


def _source_model(step: Step) -> "Model":
    from relens.hardware import best_device, placed
    from relens.models.kinds import load_model

    weights = step.store.blob(earlier(step.run.source_model).weights)
    return placed(load_model(weights, step.config.model, len(step.run.classes)), best_device())


def source_boxes(step: Step, snapshot: str, zoom: float = 1) -> str:
    """The blob of the source model's boxes on some footage, at `zoom` times its usual size."""
    weights, size = earlier(step.run.source_model).weights, round(step.config.model.size * zoom)

    def detect() -> str:
        from relens.models.detect import label_frame

        detector, footage = _source_model(step), Snapshot(step.store, snapshot)
        frames = track(range(len(footage)), f"Running the source model at {size} pixels", len(footage))
        labels = [label_frame(detector, footage.picture(index, size), _LEAST_KEPT) for index in frames]
        return step.store.put_blob(dump_labels(labels))

    return step.once(f"source model's boxes at {size}", str, ("boxes", weights, snapshot, size), detect)


def _transferability(step: Step) -> Transferability:
    from relens.methods import transferability as gtl

    model, snapshots, config = _source_model(step), earlier(step.run.snapshots), step.config
    source, footage = Snapshot(step.store, snapshots.source), Snapshot(step.store, snapshots.footage)
    if step.run.source_boxes:
        found = [sure_labels(one, _LEAST_CROPPED) for one in load_labels(step.store.blob(step.run.source_boxes))]
        ours = gtl.class_features(model, source, true_labels(source), config.model.size, config.seed)
        theirs = gtl.class_features(model, footage, found, config.model.size, config.seed)
    else:
        known, classes, unknown = image_features(step, "mean")
        ours = gtl.by_class(known, classes)
        theirs = gtl.by_class(unknown, gtl.nearest_prototypes(known, classes, unknown))
    similarities = gtl.class_similarities(ours, theirs, config.seed)
    tau, layers = statistics.fmean(similarities.values() or [0]), len(model.layers())  # Eq. 6
    return Transferability(
        tau=tau,
        first_trained_layer=gtl.first_trained_layer(tau, layers),
        layers=layers,
        per_class={source.classes[label]: value for label, value in similarities.items()},
    )
