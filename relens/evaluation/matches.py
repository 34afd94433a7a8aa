"""Which of a model's boxes hit a true one, frame by frame."""

from collections.abc import Mapping, Sequence

from pydantic import BaseModel

from relens.data.records import Box
from relens.evaluation.metrics import coco_evaluation


class ClassMatches(BaseModel):
    truths: list[int]
    """The true boxes in each frame."""
    frames: list[int] = []
    scores: list[float] = []
    hits: list[bool] = []
    """These three have an item for each detection, best first."""


class Matches(BaseModel):
    classes: dict[str, ClassMatches]
    whole_images: bool = False

    def precision_and_recall(self, thresholds: Mapping[str, float]) -> tuple[float, float]:
        """Over the boxes of all classes that reach their class's threshold."""
        hits = [
            hit
            for name, one in self.classes.items()
            for score, hit in zip(one.scores, one.hits, strict=True)
            if score >= thresholds[name]
        ]
        return sum(hits) / max(1, len(hits)), sum(hits) / sum(sum(one.truths) for one in self.classes.values())


def match_boxes(truth: Sequence[Sequence[Box]], detections: Sequence[Sequence[Box]]) -> Matches:
    """As COCO matches them at an IoU of 0.5."""
    evaluation, names = coco_evaluation(truth, detections)
    evaluation.params.iou_thrs = [0.5]
    evaluation.evaluate()
    truths = {name: [0] * len(truth) for name in names}
    found: dict[str, list[tuple[int, float, bool]]] = {name: [] for name in names}
    for image in filter(None, evaluation.eval_imgs):
        name, frame = names[image["category_id"] - 1], image["image_id"] - 1
        truths[name][frame] = image["gtIgnore"].count(False)
        rows = zip(image["dtScores"], image["dtMatched"][0], image["dtIgnore"][0], strict=True)
        found[name] += [(frame, score, hit) for score, hit, on_crowd in rows if not on_crowd]
    return Matches(classes={name: _ranked(truths[name], found[name]) for name in names})


def match_images(truth: Sequence[Sequence[Box]], detections: Sequence[Sequence[Box]]) -> Matches:
    """Each image has one true box and one predicted, which is listed under the true class."""
    pairs = [(true, found) for (true,), (found,) in zip(truth, detections, strict=True)]
    classes = {
        name: _ranked(
            [int(true.label == name) for true, _ in pairs],
            [
                (frame, found.score or 0, found.label.casefold() == name.casefold())
                for frame, (true, found) in enumerate(pairs)
                if true.label == name
            ],
        )
        for name in dict.fromkeys(true.label for true, _ in pairs)
    }
    return Matches(classes=classes, whole_images=True)


def _ranked(truths: list[int], found: list[tuple[int, float, bool]]) -> ClassMatches:
    ranked = sorted(found, key=lambda row: (-row[1], row[0]))
    frames, scores, hits = map(list, zip(*ranked, strict=True)) if ranked else ([], [], [])
    return ClassMatches(truths=truths, frames=frames, scores=scores, hits=hits)
