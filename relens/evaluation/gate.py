"""Whether a candidate may replace what a camera is served."""

from collections.abc import Iterator

from pydantic import BaseModel

from relens.config import GateConfig
from relens.evaluation.bootstrap import Comparison, Gain
from relens.evaluation.metrics import Accuracy, Metrics
from relens.store.registry import Verdict

_LEAST_RUNS, _LEAST_BOXES = 5, 20  # Less than this shows neither a gain nor a class's loss.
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


def points(fraction: float) -> str:
    return f"{100 * fraction:.1f}"


def judge(contest: Contest, config: GateConfig) -> Verdict:
    candidate, incumbent = contest.candidate, contest.incumbent
    checks = list(_floors(candidate, config))
    for rival in incumbent or contest.source_only, contest.baseline:
        if rival and rival.beaten_by and rival.weights != candidate.weights:
            checks.append(_gain(rival.beaten_by.overall, rival.name, config))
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
        verdict.reasons = [
            "There is no holdout to measure it on; give one with --holdout, or serve it unmeasured with "
            "relens models promote --force."
        ]
    return verdict


def _floors(candidate: Contender, config: GateConfig) -> Iterator[Check]:
    headline = [candidate.metrics.headline] if candidate.metrics else []
    for name, figure in [*headline, ("precision", candidate.precision), ("recall", candidate.recall)]:
        if figure is not None:
            key = f"min_{name.lower()}"
            reached = figure >= getattr(config, key)
            floor = f"the floor of {points(getattr(config, key))} (gate.{key})"
            yield reached, f"Its {name} of {points(figure)} {'reaches' if reached else 'is under'} {floor}."


def _gain(gain: Gain, rival: str, config: GateConfig) -> Check:
    change = f"It {'gains' if gain.value >= 0 else 'loses'} {points(abs(gain.value))} points against {rival}"
    if gain.value < config.min_gain:
        return False, f"{change}, and a gain of {points(config.min_gain)} is needed (gate.min_gain)."
    if config.confidence is None:
        return True, f"{change}."
    if gain.runs < _LEAST_RUNS:
        return False, f"{change}, but the holdout is too small to tell that from chance; it needs {_LEAST_RUNS} frames."
    margin = gain.margin(config.confidence)
    if gain.value <= margin:
        return False, f"{change}, but chance could give {points(margin)} on this holdout (gate.confidence)."
    return True, f"{change}, more than the {points(margin)} that chance could give."


def _losses(best: Contender, config: GateConfig) -> Iterator[Check]:
    """A failed check for each loss that is surely past its limit."""
    per_class = best.beaten_by.per_class if best.beaten_by else {}
    gains = [(f"the class {name!r}", gain, "max_class_loss") for name, gain in per_class.items()]
    if best.beaten_on_source_by:
        gains.append(("the source", best.beaten_on_source_by.overall, "max_source_loss"))
    for what, gain, key in gains:
        margin = gain.margin(config.confidence) if config.confidence else 0
        if gain.runs >= _LEAST_RUNS and gain.boxes >= _LEAST_BOXES and -gain.value - margin > getattr(config, key):
            limit = f"the limit is {points(getattr(config, key))} (gate.{key})"
            yield False, f"It loses {points(-gain.value)} points on {what} against {best.name}, and {limit}."
