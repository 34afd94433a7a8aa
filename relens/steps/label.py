"""Make what the method needs to know of the footage beforehand: its labels, or the boxes that anchor a teacher."""

from relens.data.labels import dump_labels, load_labels, whole_image_labels
from relens.data.snapshot import Snapshot
from relens.methods.fusion import average, fuse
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
        if config.active_labeller:
            labeller = OutsideBoxes(step, config.active_labeller, _LEAST_SCORE)
            inputs = "labels", labeller.key, config.labeller, snapshots.source, snapshots.footage, run.source_boxes
            run.labels = step.once("labels", str, inputs, lambda: _labels(step, labeller)) or None
        if config.method in ("auto", "dab") and not run.labels:  # The teacher labels, and these anchor it.
            views = [load_labels(step.store.blob(source_boxes(step, zoom))) for zoom in _ZOOMS]
            run.source_boxes = step.store.put_blob(dump_labels([average(one) for one in zip(*views, strict=True)]))


def _image_labels(step: Step) -> str:
    from relens.methods.propagation import propagate_labels

    footage = Snapshot(step.store, earlier(step.run.snapshots).footage)
    scores = propagate_labels(*image_features(step, "amax")).numpy()
    return step.store.put_blob(dump_labels(whole_image_labels(footage, scores)))


def _labels(step: Step, labeller: OutsideBoxes) -> str:
    """The fused labels' blob, or "" if the labeller is of no use for these classes."""
    footage, matches = Snapshot(step.store, earlier(step.run.snapshots).footage), labeller.class_matches()
    if unknown := [name for name, column in zip(step.run.classes, matches.T, strict=True) if not column.any()]:
        note(f"The labeller has no class for {', '.join(unknown)}, so the source model labels those.")
    if not matches.any():
        return ""
    theirs = labeller.label(footage, range(len(footage)), "Labelling the footage")
    ours = load_labels(step.store.blob(earlier(step.run.source_boxes)))
    fused = [fuse(one, other, matches, labeller.outside.is_detr) for one, other in zip(theirs, ours, strict=True)]
    return step.store.put_blob(dump_labels(fused))
