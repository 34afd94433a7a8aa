"""Measure the exported candidate and its rivals on the holdout, and estimate its gain on the reserved footage."""

from relens.evaluation.gate import Contender, Contest
from relens.inference.runtime import MAP_MIN_SCORE, ExportedModel
from relens.steps.outside_boxes import OutsideBoxes
from relens.steps.step import Step, earlier
from relens.steps.trial import Trial
from relens.store.registry import Camera, Version

_SOURCE_FRAMES = 100
_INT8_LOSS = 0.01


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
        holdout = Trial(step, snapshots.holdout, "the holdout") if snapshots.holdout else None
        reserved = Trial(step, run.reference, "the reserved footage") if run.reference else None
        if run.candidate_int8:
            _prefer_int8(earlier(holdout or reserved), candidate, run.candidate_int8)
        if holdout:
            _measure_all(holdout, contest)
        rival = contest.incumbent or contest.source_only
        if reserved:
            rival.estimate = reserved.gain(candidate, rival)
        if run.reference_before and not holdout:
            rival.estimate_before = Trial(step, run.reference_before, "older reserved footage").gain(candidate, rival)
        if (snapshots.holdout or run.reference) and contest.best and contest.best.weights != candidate.weights:
            sample = Trial(step, snapshots.source, "the source", _SOURCE_FRAMES)
            contest.best.beaten_on_source_by = sample.gain(candidate, contest.best) if sample.has_boxes else None
        return contest


def _prefer_int8(trial: Trial, candidate: Contender, checksum: str) -> None:
    """From here on the candidate is whichever file will be served."""
    int8 = candidate.model_copy(update={"name": "its INT8 form", "checksum": checksum})
    candidate.int8_gain = trial.gain(int8, candidate).overall.value
    if candidate.int8_gain >= -_INT8_LOSS:
        candidate.checksum = checksum


def _contender(name: str, version: Version | None) -> Contender | None:
    return Contender(name=name, checksum=version.checksum, weights=version.weights) if version else None


def _measure_all(holdout: Trial, contest: Contest) -> None:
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
