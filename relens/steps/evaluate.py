"""Measure the exported candidate and its rivals on the holdout, and estimate its gain on the reserved footage."""

import numpy as np
from pydantic import BaseModel

from relens.data.records import Box
from relens.data.snapshot import Snapshot
from relens.evaluation.bootstrap import Comparison, compare, runs_of
from relens.evaluation.gate import Contender, Contest
from relens.evaluation.holdout import assess, detect_all
from relens.evaluation.matches import Matches
from relens.evaluation.metrics import Accuracy, Metrics
from relens.inference.runtime import MAP_MIN_SCORE, ExportedModel
from relens.inference.suppression import best_of_each_class
from relens.steps.outside_boxes import OutsideBoxes
from relens.steps.step import Step, earlier
from relens.store.registry import Camera, Version

_SOURCE_FRAMES = 100


class _Measured(BaseModel):
    metrics: Metrics | Accuracy
    matches: Matches


def evaluate_models(store: str, run_id: str) -> Contest:
    with Step("evaluate", store, run_id) as step:
        run, source = step.run, earlier(step.run.source_model)
        camera, weights = Camera(step.store, run.request.camera), (run.adapted or source).weights
        run.contest = contest = Contest(
            candidate=Contender(name="the candidate", checksum=earlier(run.candidate_onnx), weights=weights),
            incumbent=_contender("the served model", camera.served()),
            source_only=Contender(name="the source model", checksum=earlier(run.source_onnx), weights=source.weights),
        )
        snapshots, candidate = earlier(run.snapshots), contest.candidate
        if best := camera.best():
            contest.best = _contender(f"version {best.number}", best)
        if snapshots.holdout:
            _measure_all(_Trial(step, snapshots.holdout, "the holdout"), contest)
        if run.reference:
            rival = contest.incumbent or contest.source_only
            rival.estimate = _Trial(step, run.reference, "the reserved footage").gain(candidate, rival)
        if (snapshots.holdout or run.reference) and contest.best and contest.best.weights != candidate.weights:
            sample = _Trial(step, snapshots.source, "the source", _SOURCE_FRAMES)
            contest.best.beaten_on_source_by = sample.gain(candidate, contest.best) if sample.has_boxes else None
        return contest


def _contender(name: str, version: Version | None) -> Contender | None:
    return Contender(name=name, checksum=version.checksum, weights=version.weights) if version else None


class _Trial:
    """Labelled frames to measure models on. With `sample`, it is that many of the source's, and has no zones."""

    def __init__(self, step: Step, name: str, where: str, sample: int | None = None) -> None:
        self.step, self._snapshot = step, Snapshot(step.store, name)
        self._indices = self._snapshot.spread(sample) if sample else range(len(self._snapshot))
        self._frames = [self._snapshot.frames[index] for index in self._indices]
        self.has_boxes = any(not box.crowd for frame in self._frames for box in frame.boxes)
        self._zones, self._task = [] if sample else step.config.ignore, step.config.model.task
        self._inputs, self._where = (name, sample, self._zones), f" on {where}"

    def measure(self, contender: Contender) -> _Measured:
        def detect() -> _Measured:
            model, what = ExportedModel(self.step.store.blob(contender.checksum)), contender.name + self._where
            model.card.ignore = []  # Every model is judged with today's zones, whichever it was stored with.
            return self._assessed(detect_all(model, self._snapshot, self._indices, f"Measuring {what}"))

        what = f"figures of {contender.name}{self._where}"
        return self.step.once(what, _Measured, (contender.checksum, self._inputs), detect)

    def measure_baseline(self, baseline: OutsideBoxes) -> _Measured:
        matches, classes, detections = baseline.class_matches(), self.step.run.classes, []
        for xyxy, scores in baseline.label(self._snapshot, self._indices, "Measuring the baseline"):
            detections.append(best_of_each_class(xyxy, scores @ matches, classes, MAP_MIN_SCORE))
        return self._assessed(detections)

    def gain(self, ours: Contender, theirs: Contender) -> Comparison:
        return self.compare(self.measure(ours), self.measure(theirs))

    def compare(self, ours: _Measured, theirs: _Measured) -> Comparison:
        runs = np.arange(len(self._frames)) if self._task == "classify" else runs_of(self._frames)
        return compare(ours.matches, theirs.matches, runs)

    def _assessed(self, detections: list[tuple[Box, ...]]) -> _Measured:
        metrics, matches = assess(self._frames, detections, self._task, self._zones)
        return _Measured(metrics=metrics, matches=matches)


def _measure_all(holdout: _Trial, contest: Contest) -> None:
    step, candidate = holdout.step, contest.candidate
    ours, card = holdout.measure(candidate), ExportedModel(step.store.blob(candidate.checksum)).card
    candidate.metrics = ours.metrics
    if card.task == "detect":
        thresholds = dict(zip(card.classes, card.thresholds, strict=True))
        candidate.precision, candidate.recall = ours.matches.precision_and_recall(thresholds)

    rivals = [(one, holdout.measure(one)) for one in (contest.incumbent, contest.source_only, contest.best) if one]
    if name := step.config.gate.baseline:
        baseline = OutsideBoxes(step, name, MAP_MIN_SCORE)
        contest.baseline = Contender(name="the baseline", checksum=baseline.key, weights=baseline.key)
        rivals.append((contest.baseline, holdout.measure_baseline(baseline)))
    for rival, theirs in rivals:
        rival.metrics, rival.beaten_by = theirs.metrics, holdout.compare(ours, theirs)
