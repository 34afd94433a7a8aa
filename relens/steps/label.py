"""Label the footage beforehand: for training, to anchor a teacher, and for a gate that has no holdout."""

from relens.data.labels import dump_labels, load_labels, whole_image_labels
from relens.data.snapshot import Snapshot
from relens.evaluation.reference import reference_boxes
from relens.methods.fusion import average, fuse
from relens.methods.input_size import input_size
from relens.methods.scenery import settle_still_boxes
from relens.progress import note
from relens.steps.outside_boxes import OutsideBoxes
from relens.steps.score import image_features, source_boxes
from relens.steps.step import Step, earlier

_LEAST_SCORE = 0.1
_ZOOMS = 0.7, 1, 1.4


def label_footage(store: str, run_id: str) -> None:
    with Step("label", store, run_id) as step:
        run, config, snapshots = step.run, step.config, earlier(step.run.snapshots)
        if config.method == "auto" and config.model.task == "classify":
            features = earlier(run.source_model).weights, config.model, snapshots.source, snapshots.footage
            run.labels = step.once("labels", str, ("image labels", features), lambda: _image_labels(step))
        if config.active_labeller and (labels := fused_labels(step, config.active_labeller, snapshots.footage)):
            run.labels, run.size = labels, _larger_size(step, labels)
        if config.method in ("auto", "dab") and not run.labels:  # The teacher labels, and these anchor it.
            views = [load_labels(step.store.blob(source_boxes(step, snapshots.footage, zoom))) for zoom in _ZOOMS]
            run.source_boxes = step.store.put_blob(dump_labels([average(one) for one in zip(*views, strict=True)]))
        if snapshots.reserved:
            run.reference = reference_for(step, snapshots.reserved)
        if run.reference and snapshots.reserved_before and not snapshots.holdout:
            run.reference_before = reference_for(step, snapshots.reserved_before)


def reference_for(step: Step, reserved: str) -> str | None:
    """The frames as a snapshot with the fused boxes, or None if there is no labeller or it finds nothing to judge."""
    name, snapshot = step.config.labeller.model, Snapshot(step.store, reserved)
    if not (name and (labels := fused_labels(step, name, reserved))):
        return None
    boxes = reference_boxes(snapshot, load_labels(step.store.blob(labels)), step.run.classes, step.config.ignore)
    return None if all(box.crowd for frame in boxes for box in frame) else snapshot.labelled(boxes, step.run.classes)


def fused_labels(step: Step, name: str, footage: str) -> str | None:
    """The labels' blob, or None if the labeller is of no use for these classes."""
    labeller, ours = OutsideBoxes(step, name, _LEAST_SCORE), source_boxes(step, footage)
    inputs = "labels", labeller.key, step.config.labeller, earlier(step.run.snapshots).source, footage, ours
    return (
        step.once("labels", str, inputs, lambda: _labels(step, labeller, Snapshot(step.store, footage), ours)) or None
    )


def _larger_size(step: Step, labels: str) -> int | None:
    footage = Snapshot(step.store, earlier(step.run.snapshots).footage)
    size = input_size(footage.frames, load_labels(step.store.blob(labels)), step.config)
    if size == step.config.model.size:
        return None
    note(f"The vehicles in this view are small, so the model takes frames at {size} pixels (train.vehicle_pixels).")
    return size


def _image_labels(step: Step) -> str:
    from relens.methods.propagation import propagate_labels

    footage = Snapshot(step.store, earlier(step.run.snapshots).footage)
    scores = propagate_labels(*image_features(step, "amax")).numpy()
    return step.store.put_blob(dump_labels(whole_image_labels(footage, scores)))


def _labels(step: Step, labeller: OutsideBoxes, footage: Snapshot, source_boxes: str) -> str:
    matches = labeller.class_matches()
    unknown = [name for name, column in zip(step.run.classes, matches.T, strict=True) if not column.any()]
    if unknown and not step.run.labels:  # It has been said if the footage is already labelled.
        note(f"The labeller has no class for {', '.join(unknown)}, so the source model labels those.")
    if not matches.any():
        return ""
    theirs = labeller.label(footage, range(len(footage)), "Labelling the footage")
    ours = load_labels(step.store.blob(source_boxes))
    fused = [fuse(one, other, matches, labeller.outside.is_detr) for one, other in zip(theirs, ours, strict=True)]
    return step.store.put_blob(dump_labels(settle_still_boxes(fused, footage)))
