"""How sure a holdout can be that one model is better than another.

Neighbouring frames show the same vehicles, so runs of consecutive frames are resampled and not single ones. Both
models are scored on each resample.
"""

import itertools
import math
from collections.abc import Sequence
from statistics import NormalDist

import numpy as np
from pydantic import BaseModel

from relens.data.records import Frame
from relens.evaluation.matches import ClassMatches, Matches

_RESAMPLES, _AT_ONCE = 400, 50
_RUNS_WANTED = 12
_FULL_SHARE_BOXES = 100
_RECALLS = np.linspace(0, 1, 101)


class Gain(BaseModel):
    """A difference in mAP50, AP50 or accuracy, with its standard error and how much evidence it rests on."""

    value: float
    error: float
    boxes: int
    runs: int

    def margin(self, confidence: float) -> float:
        """How far the true gain may lie on one side of `value`: Student's t, by the Cornish-Fisher series."""
        z, freedom = NormalDist().inv_cdf(confidence), max(1, self.runs - 1)
        terms = (
            z,
            (z**3 + z) / 4,
            (5 * z**5 + 16 * z**3 + 3 * z) / 96,
            (3 * z**7 + 19 * z**5 + 17 * z**3 - 15 * z) / 384,
        )
        return self.error * sum(term / freedom**power for power, term in enumerate(terms))


class Comparison(BaseModel):
    overall: Gain
    per_class: dict[str, Gain]


def runs_of(frames: Sequence[Frame]) -> np.ndarray:
    """Each frame's run. A run has up to √N frames that follow one another in a clip."""
    longest = max(1, min(math.isqrt(len(frames)), len(frames) // _RUNS_WANTED))
    order = sorted(range(len(frames)), key=lambda index: (frames[index].clip, frames[index].position))
    clips = [list(clip) for _, clip in itertools.groupby(order, lambda index: frames[index].clip)]
    runs = np.zeros(len(frames), dtype=int)
    parts = (part for clip in clips for part in np.array_split(clip, math.ceil(len(clip) / longest)))
    for number, part in enumerate(parts):
        runs[part] = number
    return runs


def compare(ours: Matches, theirs: Matches, runs: np.ndarray, estimate: bool = False) -> Comparison:
    """What `ours` gains over `theirs`, from their matches on the same frames.

    An `estimate` is against model-made labels. There a rare class counts by its boxes: those of one passing bus would
    otherwise hold nearly all of the error, and hide a gain on thousands of cars.
    """
    weights = _resamples(runs)
    figure = _recall if ours.whole_images else _average_precision
    parts = np.array_split(weights, _RESAMPLES // _AT_ONCE)
    truths = np.array([one.truths for one in ours.classes.values()])
    gains = np.array(
        [
            np.concatenate([figure(one, part) - figure(theirs.classes[name], part) for part in parts])
            for name, one in ours.classes.items()
        ]
    )
    boxes = truths @ weights.T  # [classes, 1 + resamples]
    shares = boxes if ours.whole_images else boxes.clip(max=_FULL_SHARE_BOXES if estimate else 1)

    def gain(values: np.ndarray, defined: np.ndarray, by_frame: np.ndarray) -> Gain:
        seen = len(set(runs[by_frame > 0]))
        error = values[1:][defined[1:]].std() * math.sqrt(seen / max(1, seen - 1))  # Few runs understate it.
        return Gain(value=values[0], error=error, boxes=by_frame.sum(), runs=seen)

    return Comparison(
        overall=gain((gains * shares).sum(0) / shares.sum(0).clip(min=1), shares.any(0), truths.sum(0)),
        per_class={name: gain(gains[row], boxes[row] > 0, truths[row]) for row, name in enumerate(ours.classes)},
    )


def intervals(matches: Matches, runs: np.ndarray) -> dict[str, tuple[float, float]]:
    """For each class, the range that holds its AP50 or accuracy in 95% of the resamples."""
    weights, figure, found = _resamples(runs), _recall if matches.whole_images else _average_precision, {}
    for name, one in matches.classes.items():
        values = np.concatenate([figure(one, part) for part in np.array_split(weights, _RESAMPLES // _AT_ONCE)])
        low, high = np.quantile(values[weights @ one.truths > 0], [0.025, 0.975])
        found[name] = float(low), float(high)
    return found


def _resamples(runs: np.ndarray) -> np.ndarray:
    """[1 + resamples, frames]: how often each frame counts. The first row is the holdout itself."""
    count = int(runs.max()) + 1
    drawn = np.random.default_rng(0).multinomial(count, np.full(count, 1 / count), _RESAMPLES)
    return np.vstack([np.ones(count), drawn])[:, runs]


def _recall(matches: ClassMatches, weights: np.ndarray) -> np.ndarray:
    return weights[:, matches.frames] @ np.array(matches.hits, dtype=float) / (weights @ matches.truths).clip(min=1)


def _average_precision(matches: ClassMatches, weights: np.ndarray) -> np.ndarray:
    """COCO's AP for each row of `weights`, which says how often each frame counts."""
    counted, hits = weights[:, matches.frames], np.array(matches.hits, dtype=bool)
    found = counted[:, hits].cumsum(axis=1)
    precision = found / counted.cumsum(axis=1)[:, hits].clip(min=1)
    best_from_here = np.maximum.accumulate(np.pad(precision, ((0, 0), (0, 1)))[:, ::-1], axis=1)[:, ::-1]
    recall = found / (weights @ matches.truths).clip(min=1)[:, None]
    return np.array([row[np.searchsorted(at, _RECALLS)].mean() for row, at in zip(best_from_here, recall, strict=True)])
