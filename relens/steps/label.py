"""Label the footage with the pretrained labeller and the source model. No frame is shown to the labeller twice."""

import functools
from collections.abc import Sequence
from typing import TYPE_CHECKING

from relens.data.labels import Labels, dump_labels, load_labels, true_labels, whole_image_labels
from relens.data.snapshot import Snapshot
from relens.digests import file_digest, key_of
from relens.methods.fusion import average, fuse, match_classes
from relens.progress import note, track
from relens.steps.score import image_features, source_boxes
from relens.steps.step import Step, earlier
from relens.weights import hub_file, labeller_classes

if TYPE_CHECKING:
    from relens.models.labeller import Labeller

_ZOOMS = 0.7, 1, 1.4


def label_footage(store: str, run_id: str) -> None:
    with Step("label", store, run_id) as step:
        run, config, snapshots = step.run, step.config, earlier(step.run.snapshots)
        if config.method == "auto" and config.model.task == "classify":
            features = earlier(run.source_model).weights, config.model, snapshots.source, snapshots.footage
            run.labels = step.once("labels", str, ("image labels", features), lambda: _image_labels(step))
        if config.active_labeller:
            labeller = _RememberingLabeller(step, config.active_labeller)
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


class _RememberingLabeller:
    def __init__(self, step: Step, name: str) -> None:
        self._store, self._name, self._size = step.store, name, step.config.labeller.size
        self.classes = labeller_classes(name)
        self.key = key_of(file_digest(hub_file(name)), self.classes, self._size)

    @functools.cached_property
    def _model(self) -> "Labeller":
        from relens.models.labeller import Labeller

        return Labeller(self._name)

    def label(self, snapshot: Snapshot, indices: Sequence[int], task: str) -> list[Labels]:
        keys = {index: f"cache/labels/{self.key}/{snapshot.frames[index].checksum}" for index in indices}
        if new := [index for index, key in keys.items() if not self._store.exists(key)]:
            model = self._model
            for index in track(new, task, len(new)):
                self._store.write(keys[index], dump_labels([model.label(snapshot.picture(index, self._size))]))
        return [load_labels(earlier(self._store.read(key)))[0] for key in keys.values()]


def _labels(step: Step, labeller: _RememberingLabeller) -> str:
    """The fused labels' blob, or "" if the labeller is of no use for these classes."""
    snapshots = earlier(step.run.snapshots)
    source, footage = Snapshot(step.store, snapshots.source), Snapshot(step.store, snapshots.footage)
    count = min(step.config.labeller.source_frames, len(source))
    sample = [number * len(source) // count for number in range(count)]
    found, truth = labeller.label(source, sample, "Trying the labeller on the source"), true_labels(source)
    matches = match_classes(labeller.classes, source.classes, found, [truth[index] for index in sample])
    if unknown := [name for name, column in zip(source.classes, matches.T, strict=True) if not column.any()]:
        note(f"The labeller has no class for {', '.join(unknown)}, so the source model labels those.")
    if not matches.any():
        return ""
    theirs = labeller.label(footage, range(len(footage)), "Labelling the footage")
    ours = load_labels(step.store.blob(earlier(step.run.source_boxes)))
    return step.store.put_blob(dump_labels([fuse(*frame, matches) for frame in zip(theirs, ours, strict=True)]))
