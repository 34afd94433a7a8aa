"""An outside detector's boxes, kept in the store so that it sees no frame twice."""

import functools
from collections.abc import Callable, Sequence

import numpy as np

from relens.data.labels import Labels, dump_labels, load_labels, true_labels
from relens.data.pictures import Picture
from relens.data.snapshot import Snapshot
from relens.digests import key_of
from relens.methods.fusion import match_classes
from relens.outside import find_outside
from relens.progress import track
from relens.steps.step import Step, earlier


class OutsideBoxes:
    def __init__(self, step: Step, name: str, min_score: float) -> None:
        self._step, self._min_score, self._size = step, min_score, step.config.labeller.size
        self.outside = find_outside(name, step.store)
        self.key = key_of(self.outside.digests(), self._size, min_score)

    @functools.cached_property
    def _model(self) -> Callable[[Picture], Labels]:
        return self.outside.load(self._min_score)

    def label(self, snapshot: Snapshot, indices: Sequence[int], task: str) -> list[Labels]:
        store = self._step.store
        keys = {index: f"cache/labels/{self.key}/{snapshot.frames[index].checksum}" for index in indices}
        found = {index: store.read(key) for index, key in keys.items()}
        if new := [index for index, data in found.items() if data is None]:
            model = self._model
            for index in track(new, task, len(new)):
                found[index] = data = dump_labels([model(snapshot.picture(index, self._size))])
                store.write(keys[index], data)
        return [load_labels(earlier(data))[0] for data in found.values()]

    def class_matches(self) -> np.ndarray:
        """[its classes, the source's], as found on a sample of the source."""
        source = Snapshot(self._step.store, earlier(self._step.run.snapshots).source)
        sample, truth = source.spread(self._step.config.labeller.source_frames), true_labels(source)
        found = self.label(source, sample, "Matching classes on the source")
        return match_classes(self.outside.classes, source.classes, found, [truth[index] for index in sample])
