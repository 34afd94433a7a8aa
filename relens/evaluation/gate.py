"""Whether a candidate may replace what a camera is served."""

from pydantic import BaseModel

from relens.config import GateConfig
from relens.evaluation.metrics import Accuracy, Metrics
from relens.store.registry import Verdict


class Contender(BaseModel):
    checksum: str
    weights: str
    """Two files with the same weights differ only in their thresholds, so neither need gain on the other."""
    metrics: Metrics | Accuracy | None = None
    """On the holdout, if there is one."""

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


def points(fraction: float) -> str:
    return f"{100 * fraction:.1f}"


def judge(contest: Contest, config: GateConfig) -> Verdict:
    """The candidate must reach the floor and beat the incumbent or, for a new camera, the source model."""
    candidate, incumbent = contest.candidate, contest.incumbent
    rival, rival_name = (incumbent, "the served model") if incumbent else (contest.source_only, "the source model")
    checks: list[tuple[bool, str]] = []
    if candidate.metrics:
        name, figure = candidate.metrics.headline
        key = f"min_{name.lower()}"
        reached = figure >= getattr(config, key)
        floor = f"the floor of {points(getattr(config, key))} (gate.{key})"
        checks.append((reached, f"Its {name} of {points(figure)} {'reaches' if reached else 'is under'} {floor}."))
        if rival.metrics and rival.weights != candidate.weights:
            gain = figure - rival.metrics.headline[1]
            change = f"It {'gains' if gain >= 0 else 'loses'} {points(abs(gain))} points against {rival_name}"
            needed = f"a gain of {points(config.min_gain)} is needed (gate.min_gain)"
            checks.append((gain >= config.min_gain, f"{change}, and {needed}."))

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
