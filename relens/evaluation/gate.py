"""Whether a candidate may replace what a camera is served."""

from collections.abc import Iterator

from pydantic import BaseModel

from relens.config import GateConfig
from relens.evaluation.bootstrap import Comparison, Gain
from relens.evaluation.metrics import Accuracy, Metrics
from relens.store.registry import Verdict

_LEAST_RUNS, _LEAST_BOXES = 5, 20  # Less than this shows neither a gain nor a class's loss.
_NO_LOSS = 0.01
_CANNOT_TELL = (
    "There is no holdout, and nothing to estimate a gain from: that takes an adapted detector, and a labeller that "
    "finds vehicles in the reserved footage. Give one with --holdout, or serve it with relens models promote --force."
)
Check = tuple[bool, str]


class Contender(BaseModel):
    name: str
    """What a sentence calls it."""
    checksum: str
    weights: str
    """Two files with the same weights differ only in their thresholds, so neither need gain on the other."""
    metrics: Metrics | Accuracy | None = None
    """On the holdout, if there is one."""
    precision: float | None = None
    recall: float | None = None
    """The candidate's, at its stored thresholds."""
    beaten_by: Comparison | None = None
    beaten_on_source_by: Comparison | None = None
    """What the candidate gains over it, on the holdout and on a sample of the source."""
    estimate: Comparison | None = None
    """What the candidate gains over it in agreement with model-made labels. It is not a measured mAP."""
    estimate_before: Comparison | None = None
    """The same on the footage that earlier runs reserved."""
    int8_gain: float | None = None
    """What the candidate's INT8 form gains over its float form."""

    @property
    def map50(self) -> float | None:
        return self.metrics.map50 if isinstance(self.metrics, Metrics) else None

    @property
    def accuracy(self) -> float | None:
        return self.metrics.accuracy if isinstance(self.metrics, Accuracy) else None


class Contest(BaseModel):
    candidate: Contender
    incumbent: Contender | None
    source_only: Contender
    baseline: Contender | None = None
    best: Contender | None = None
    """The best version that has been served and not rolled back. It may be the incumbent."""

    def figures(self) -> dict[str, float]:
        found = {}
        for role, one in self:
            if one and one.metrics:
                found[f"{role}_{one.metrics.headline[0].lower()}"] = one.metrics.headline[1]
            if one and one.estimate:
                found["estimated_gain"] = one.estimate.overall.value
        return found


def points(fraction: float) -> str:
    return f"{100 * fraction:.1f}"


def judge(contest: Contest, config: GateConfig) -> Verdict:
    candidate, incumbent = contest.candidate, contest.incumbent
    rival, checks = incumbent or contest.source_only, list(_floors(candidate, config))
    if rival.weights != candidate.weights:
        checks += _against(rival, bool(incumbent), config)
    if contest.baseline and contest.baseline.beaten_by:
        checks.append(_gain(contest.baseline.beaten_by.overall, contest.baseline.name, config))
    if contest.best:
        checks += _losses(contest.best, config)

    verdict = Verdict(
        outcome="refused",
        candidate=candidate.checksum,
        incumbent=incumbent.checksum if incumbent else None,
        reasons=[reason for passed, reason in checks if not passed],
        map50=candidate.map50,
        accuracy=candidate.accuracy,
    )
    if verdict.reasons:
        return verdict
    if verdict.candidate == verdict.incumbent:
        verdict.outcome, verdict.reasons = "unchanged", ["Nothing is new: these inputs give the model that is served."]
    elif checks:
        verdict.outcome, verdict.reasons = "passed", [reason for _, reason in checks]
    else:
        verdict.reasons = [_CANNOT_TELL]
    return verdict


def _floors(candidate: Contender, config: GateConfig) -> Iterator[Check]:
    headline = [candidate.metrics.headline] if candidate.metrics else []
    for name, figure in [*headline, ("precision", candidate.precision), ("recall", candidate.recall)]:
        if figure is not None:
            key = f"min_{name.lower()}"
            reached = figure >= getattr(config, key)
            floor = f"the floor of {points(getattr(config, key))} (gate.{key})"
            yield reached, f"Its {name} of {points(figure)} {'reaches' if reached else 'is under'} {floor}."


def _against(rival: Contender, retraining: bool, config: GateConfig) -> list[Check]:
    """The holdout decides. The estimate stands in for it, or shows a gain on new footage that the holdout lacks."""
    estimated = [_estimated_gain(rival.estimate.overall, rival.name, config)] if rival.estimate else []
    if rival.estimate and retraining:
        estimated += _lost(rival.estimate.per_class, f"{rival.name}, by the estimate", config)
    if rival.estimate_before and (before := rival.estimate_before.overall).boxes >= _LEAST_BOXES:
        loss = f"By the estimate it is {points(-before.value)} points worse than {rival.name} on older footage."
        estimated += [(False, loss)] * (before.value < -config.min_estimated_gain)
    if not rival.beaten_by:
        return estimated
    gain = rival.beaten_by.overall
    measured = _gain(gain, rival.name, config)
    if not measured[0] and retraining and gain.value >= -_NO_LOSS and estimated and all(ok for ok, _ in estimated):
        return [(True, f"On the holdout it is no more than {points(_NO_LOSS)} point under {rival.name}."), *estimated]
    return [measured]


def _gain(gain: Gain, rival: str, config: GateConfig) -> Check:
    change = f"It {'gains' if gain.value >= 0 else 'loses'} {points(abs(gain.value))} points against {rival}"
    return _enough(change, gain, "min_gain", config)


def _estimated_gain(gain: Gain, rival: str, config: GateConfig) -> Check:
    change = (
        f"By an estimate, which is not a measured mAP, it agrees {points(abs(gain.value))} points "
        f"{'better' if gain.value >= 0 else 'worse'} than {rival} with model-made labels of the reserved footage"
    )
    if gain.boxes < _LEAST_BOXES:
        return False, f"{change}, but {gain.boxes} boxes are too few to tell."
    return _enough(change, gain, "min_estimated_gain", config)


def _enough(change: str, gain: Gain, key: str, config: GateConfig) -> Check:
    if gain.value < getattr(config, key):
        return False, f"{change}, and a gain of {points(getattr(config, key))} is needed (gate.{key})."
    if config.confidence is None:
        return True, f"{change}."
    if gain.runs < _LEAST_RUNS:
        return False, f"{change}, but it takes vehicles in {_LEAST_RUNS} runs of frames to tell that from chance."
    margin = gain.margin(config.confidence)
    if gain.value <= margin:
        return False, f"{change}, but chance could give {points(margin)} on these frames (gate.confidence)."
    return True, f"{change}, more than the {points(margin)} that chance could give."


def _losses(best: Contender, config: GateConfig) -> Iterator[Check]:
    if best.beaten_by:
        yield from _lost(best.beaten_by.per_class, best.name, config)
    if best.beaten_on_source_by:
        yield from _past_limit("the source", best.beaten_on_source_by.overall, best.name, "max_source_loss", config)


def _lost(per_class: dict[str, Gain], rival: str, config: GateConfig) -> Iterator[Check]:
    for name, gain in per_class.items():
        yield from _past_limit(f"the class {name!r}", gain, rival, "max_class_loss", config)


def _past_limit(what: str, gain: Gain, rival: str, key: str, config: GateConfig) -> Iterator[Check]:
    """A failed check, if the loss is surely past its limit."""
    margin = gain.margin(config.confidence) if config.confidence else 0
    if gain.runs >= _LEAST_RUNS and gain.boxes >= _LEAST_BOXES and -gain.value - margin > getattr(config, key):
        limit = f"the limit is {points(getattr(config, key))} (gate.{key})"
        yield False, f"It loses {points(-gain.value)} points on {what} against {rival}, and {limit}."
