"""Model-made labels in the place of true ones, for a gate that has no holdout."""

from collections import Counter

from relens.data.labels import Labels
from relens.data.records import Box
from relens.data.snapshot import Snapshot
from relens.data.zones import Zones
from relens.evaluation.holdout import outside

_LEAST_BOXES = 10


def reference_boxes(snapshot: Snapshot, labels: list[Labels], classes: list[str], zones: Zones) -> list[list[Box]]:
    """Each frame's boxes. One in doubt, or of a class with too few to judge, is a crowd of every class."""
    frames = [
        outside(
            [Box(tuple(xyxy.tolist()), classes[one.argmax()], not one.any()) for xyxy, one in zip(*found, strict=True)],
            frame,
            zones,
        )
        for frame, found in zip(snapshot.frames, labels, strict=True)
    ]
    counts = Counter(box.label for boxes in frames for box in boxes if not box.crowd)

    def judged(box: Box) -> list[Box]:
        sure = not box.crowd and counts[box.label] >= _LEAST_BOXES
        return [box] if sure else [Box(box.xyxy, name, crowd=True) for name in classes]

    return [[one for box in boxes for one in judged(box)] for boxes in frames]
