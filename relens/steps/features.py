"""A sample of both domains' features before and after adaptation, which the report draws with t-SNE."""

import io
from typing import Any

import numpy as np

from relens.data.labels import load_labels, sure_labels, true_labels, whole_image_labels
from relens.data.snapshot import Snapshot
from relens.steps.step import Step, earlier

_FRAMES, _LEAST_SCORE = 100, 0.3


def domain_features(step: Step) -> str:
    """The blob of a NumPy archive. Its `before` and `after` are [samples, D], and `footage` says whose each row is."""
    run, snapshots = step.run, earlier(step.run.snapshots)
    models = {"before": earlier(run.source_model).weights} | ({"after": run.adapted.weights} if run.adapted else {})
    boxes = run.labels or run.source_boxes

    def compute() -> str:
        from relens.hardware import best_device, placed
        from relens.methods.transferability import class_features
        from relens.models.kinds import load_model

        source, footage = Snapshot(step.store, snapshots.source), Snapshot(step.store, snapshots.footage)
        found = (
            load_labels(step.store.blob(boxes)) if boxes else whole_image_labels(footage, np.ones((len(footage), 1)))
        )
        domains = [
            (Snapshot(step.store, one.subset(sample)), [sure_labels(labels[index], _LEAST_SCORE) for index in sample])
            for one, labels in ((source, true_labels(source)), (footage, found))
            for sample in [one.spread(_FRAMES)]
        ]
        arrays: dict[str, Any] = {}
        for name, weights in models.items():
            model = placed(load_model(step.store.blob(weights), step.config.model, len(run.classes)), best_device())
            parts = [
                (is_footage, row)
                for is_footage, (snapshot, labels) in enumerate(domains)
                for rows in class_features(model, snapshot, labels, step.config.model.size, 0).values()
                for row in rows.cpu().numpy()
            ]
            arrays |= {name: np.array([row for _, row in parts]), "footage": np.array([one for one, _ in parts], bool)}
        data = io.BytesIO()
        np.savez(data, allow_pickle=False, **arrays)
        return step.store.put_blob(data.getvalue())

    return step.once("features", str, ("features", models, snapshots.source, snapshots.footage, boxes), compute)
