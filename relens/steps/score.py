"""Run the source model over the footage, and score how well it transfers."""

import statistics
from typing import TYPE_CHECKING

from relens.data.labels import dump_labels, load_labels, sure_labels, true_labels
from relens.data.snapshot import Snapshot
from relens.progress import note, track
from relens.steps.run import Transferability
from relens.steps.step import Step, earlier

if TYPE_CHECKING:
    from relens.models.one_stage import OneStageDetector

_LEAST_KEPT, _LEAST_CROPPED = 0.05, 0.3


def score_transferability(store: str, run_id: str) -> Transferability:
    with Step("score", store, run_id) as step:
        run, snapshots = step.run, earlier(step.run.snapshots)
        inputs = earlier(run.source_model).weights, step.config.model, snapshots.footage
        run.source_boxes = step.once("source model's boxes", str, ("boxes", inputs), lambda: _source_boxes(step))
        inputs_of_tau = inputs, snapshots.source, step.config.seed
        run.transferability = step.once("τ", Transferability, inputs_of_tau, lambda: _transferability(step))
        if not run.transferability.per_class:
            note("The source model is sure of no vehicle in the footage, so τ is 0 and no layer is frozen.")
        return run.transferability


def _source_model(step: Step) -> "OneStageDetector":
    from relens.hardware import best_device, placed
    from relens.models.checkpoint import load_detector

    weights = step.store.blob(earlier(step.run.source_model).weights)
    return placed(load_detector(weights, step.config.model, len(step.run.classes)), best_device())


def _source_boxes(step: Step) -> str:
    from relens.models.detect import label_frame

    detector, footage = _source_model(step), Snapshot(step.store, earlier(step.run.snapshots).footage)
    frames = track(range(len(footage)), "Scoring the footage", len(footage))
    labels = [label_frame(detector, footage.picture(index, step.config.model.size), _LEAST_KEPT) for index in frames]
    return step.store.put_blob(dump_labels(labels))


def _transferability(step: Step) -> Transferability:
    from relens.methods.transferability import class_features, class_similarities, first_trained_layer

    detector, snapshots, config = _source_model(step), earlier(step.run.snapshots), step.config
    source, footage = Snapshot(step.store, snapshots.source), Snapshot(step.store, snapshots.footage)
    found = [sure_labels(one, _LEAST_CROPPED) for one in load_labels(step.store.blob(earlier(step.run.source_boxes)))]
    similarities = class_similarities(
        class_features(detector, source, true_labels(source), config.model.size, config.seed),
        class_features(detector, footage, found, config.model.size, config.seed),
        config.seed,
    )
    tau, layers = statistics.fmean(similarities.values() or [0]), len(detector.layers())  # Eq. 6
    return Transferability(
        tau=tau,
        first_trained_layer=first_trained_layer(tau, layers),
        layers=layers,
        per_class={source.classes[label]: value for label, value in similarities.items()},
    )
