"""Whether a candidate may replace what a camera is served."""

from pydantic import BaseModel

from relens.config import GateConfig
from relens.evaluation.metrics import Metrics
from relens.store.registry import Verdict


class Contender(BaseModel):
    checksum: str
    weights: str
    """Two files with the same weights differ only in their thresholds, so neither need gain on the other."""
    metrics: Metrics | None = None
    """On the holdout, if there is one."""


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
        map50 = candidate.metrics.map50
        reached = map50 >= config.min_map50
        floor = f"the floor of {points(config.min_map50)} (gate.min_map50)"
        checks.append((reached, f"Its mAP50 of {points(map50)} {'reaches' if reached else 'is under'} {floor}."))
        if rival.metrics and rival.weights != candidate.weights:
            gain = map50 - rival.metrics.map50
            change = f"It {'gains' if gain >= 0 else 'loses'} {points(abs(gain))} points against {rival_name}"
            needed = f"a gain of {points(config.min_gain)} is needed (gate.min_gain)"
            checks.append((gain >= config.min_gain, f"{change}, and {needed}."))

    verdict = Verdict(
        outcome="refused",
        candidate=candidate.checksum,
        incumbent=incumbent.checksum if incumbent else None,
        reasons=[reason for passed, reason in checks if not passed],
        map50=candidate.metrics.map50 if candidate.metrics else None,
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
