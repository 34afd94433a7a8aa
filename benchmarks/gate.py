"""How often the gate is right with no labels, over good and bad candidates for three cameras.

python benchmarks/gate.py --data CAMERAS --store STORE

The gate sees what it sees in a run with no holdout: the reserved footage, with model-made labels. The true mAP50 comes
from the test frames. Every candidate is judged against every other, as if that one were served.
"""

import functools
import itertools
import statistics
from dataclasses import replace

from experiments import Experiment, measure_all, parser_for
from papers import SCORED, Pair, pair_of
from recipe import SHORT, auto, soft
from scipy.stats import spearmanr
from tables import print_table

from relens.config import GateConfig
from relens.data.records import Box
from relens.data.snapshot import Snapshot
from relens.evaluation.bootstrap import Comparison, compare, runs_of
from relens.evaluation.gate import Contender, Contest, judge, points
from relens.evaluation.holdout import assess
from relens.evaluation.matches import Matches
from relens.evaluation.metrics import Metrics
from relens.store.store import Store

CLEARLY = 0.03
SWAP = {"car": "truck", "truck": "car"}


def candidates(pair: Pair, names: tuple[str, str]) -> dict[str, Experiment]:
    default = auto(pair, names)
    return {
        "source model": replace(default, variant=None),
        "auto": default,
        "auto, 150 steps": default.but(SHORT),
        "soft mean teacher": soft(pair(*names)),
        "undertrained": default.but("train.steps=10"),
        "drifted": soft(default).but("train={steps: 25, learning_rate: 0.002}"),
        "collapsed": default.but("train={steps: 10, learning_rate: 0.05}"),
    }


def assessed(models: dict[str, Experiment], frames: Snapshot, name: str) -> dict[str, tuple[Metrics, Matches]]:
    found: dict[str, list[tuple[Box, ...]]] = {title: one.detections(name) for title, one in models.items()}
    found["classes swapped"] = [
        tuple(box._replace(label=SWAP.get(box.label, box.label)) for box in boxes) for boxes in found["auto"]
    ]
    return {title: assess(frames.frames, boxes, "detect") for title, boxes in found.items()}


def figures(models: dict[str, Experiment], scored: tuple[str, ...]) -> tuple[dict[str, float], dict]:
    """Each candidate's true mAP50, and its estimated gain over each one."""
    store, default = Store(models["auto"].store), models["auto"]
    test, reference = default.tested_on.run().snapshots.holdout, default.run().reference
    truths = {
        name: statistics.fmean(metrics.per_class[label].map50 for label in scored)
        for name, (metrics, _) in assessed(models, Snapshot(store, test), test).items()
    }
    reserved = Snapshot(store, reference)
    matches = {name: one for name, (_, one) in assessed(models, reserved, reference).items()}
    return truths, {
        (ours, theirs): compare(matches[ours], matches[theirs], runs_of(reserved.frames), estimate=True)
        for ours, theirs in itertools.product(matches, repeat=2)
    }


def passes(estimate: Comparison) -> bool:
    served = Contender(name="the served model", checksum="old", weights="old", estimate=estimate)
    candidate = Contender(name="the candidate", checksum="new", weights="new")
    return judge(Contest(candidate=candidate, incumbent=served, source_only=served), GateConfig()).outcome == "passed"


def main() -> None:
    pair = functools.partial(pair_of, parser_for(__doc__).parse_args())
    pairs = {names: candidates(pair, names) for names in SCORED}
    measure_all(itertools.chain(*zip(*(models.values() for models in pairs.values()), strict=True)))
    rows, cells = [], {}
    for names, models in pairs.items():
        truths, gains = figures(models, SCORED[names])
        worse = [not passes(it) for (ours, theirs), it in gains.items() if truths[ours] <= truths[theirs] - CLEARLY]
        better = [passes(it) for (ours, theirs), it in gains.items() if truths[ours] >= truths[theirs] + CLEARLY]
        estimates = [gains[name, "source model"].overall.value for name in truths]
        order = spearmanr(list(truths.values()), estimates).statistic
        counts = f"{sum(worse)} of {len(worse)}", f"{sum(better)} of {len(better)}"
        rows.append([" → ".join(names), *counts, f"{order:.2f}"])
        for name, estimate in zip(truths, estimates, strict=True):
            cells.setdefault(name, [name]).append(f"{points(truths[name])} / {points(estimate)}")
    print_table(["", "worse, and refused", "better, and accepted", "Spearman"], rows)
    print_table(["true mAP50 / estimated gain over the source model", *(row[0] for row in rows)], cells.values())


if __name__ == "__main__":
    main()
