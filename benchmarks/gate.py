"""How often the gate is right with no labels, over good and bad candidates for three cameras.

python benchmarks/gate.py --data CAMERAS --store STORE

A third of each camera's test frames, which no candidate trained on, stand for its reserved footage. Their labels are
taken away. The true mAP50 comes from the other two thirds. Every candidate is judged against every other.
"""

import itertools
import statistics
from dataclasses import replace

from experiments import Experiment, measure_all, parser_for
from papers import DAB, ORACLE, SCORED, pair_of
from recipe import ITS_OWN_RATES, LABELLED
from scipy.stats import spearmanr
from tables import print_table

from relens.config import GateConfig
from relens.data.records import Box
from relens.data.reserve import stretch_of
from relens.data.snapshot import Snapshot
from relens.evaluation.bootstrap import compare, runs_of
from relens.evaluation.gate import Contender, Contest, judge, points
from relens.evaluation.holdout import assess
from relens.steps.label import reference_for
from relens.steps.step import Step

CLEARLY = 0.03
SWAP = {"car": "truck", "truck": "car"}


def candidates(plain: Experiment, auto: Experiment) -> dict[str, Experiment]:
    return {
        "auto": auto.but(ITS_OWN_RATES),
        "source model": replace(plain, variant=None),
        "DAB": plain.but(*DAB),
        "oracle": plain.but(*ORACLE, oracle=plain.holdout.with_name("train.json")),
        "undertrained": auto.but("train.steps=15"),
        "drifted": plain.but(
            *DAB, "dab={teacher_share: 1, teacher_weight: 3}", "train={steps: 50, learning_rate: 0.002}"
        ),
        "collapsed": auto.but("train={steps: 15, learning_rate: 0.05}"),
    }


def figures(models: dict[str, Experiment], scored: tuple[str, ...]) -> tuple[dict, dict, dict]:
    """Each candidate's true mAP50 and its estimate, and whether each passes against each other one."""
    found: dict[str, list[tuple[Box, ...]]] = {name: one.detections() for name, one in models.items()}
    found["classes swapped"] = [
        [box._replace(label=SWAP.get(box.label, box.label)) for box in it] for it in found["auto"]
    ]
    run = models["auto"].run()
    step = Step("benchmark", models["auto"].store, run.id)
    test = Snapshot(step.store, run.snapshots.holdout)
    reserved = [index for index, frame in enumerate(test.frames) if stretch_of(frame) % 3 == 0]
    others = [index for index in range(len(test)) if index not in reserved]
    unlabelled = Snapshot(step.store, test.labelled([()] * len(test), [])).subset(reserved)
    reference = Snapshot(step.store, reference_for(step, unlabelled)).frames

    truths, estimates, matches = {}, {}, {}
    for name, boxes in found.items():
        measured = assess([test.frames[i] for i in others], [boxes[i] for i in others], "detect")[0]
        truths[name] = statistics.fmean(measured.per_class[label].map50 for label in scored)
        agreement, matches[name] = assess(reference, [boxes[i] for i in reserved], "detect")
        estimates[name] = agreement.map50

    def passes(ours: str, theirs: str) -> bool:
        gain = compare(matches[ours], matches[theirs], runs_of(reference), estimate=True)
        rival = Contender(name=theirs, checksum=theirs, weights=theirs, estimate=gain)
        contest = Contest(
            candidate=Contender(name=ours, checksum=ours, weights=ours), incumbent=rival, source_only=rival
        )
        return judge(contest, GateConfig()).outcome == "passed"

    return truths, estimates, {names: passes(*names) for names in itertools.permutations(found, 2)}


def main() -> None:
    options = parser_for(__doc__).parse_args()
    pairs = {names: candidates(pair_of(options, *names), pair_of(options, *names, *LABELLED)) for names in SCORED}
    measure_all(itertools.chain(*zip(*(models.values() for models in pairs.values()), strict=True)))
    results, rows = {" → ".join(names): figures(models, SCORED[names]) for names, models in pairs.items()}, []
    for pair, (truths, estimates, passed) in results.items():
        worse = [not ok for (ours, theirs), ok in passed.items() if truths[ours] <= truths[theirs] - CLEARLY]
        better = [ok for (ours, theirs), ok in passed.items() if truths[ours] >= truths[theirs] + CLEARLY]
        order = spearmanr(list(truths.values()), list(estimates.values())).statistic
        rows.append([pair, f"{sum(worse)} of {len(worse)}", f"{sum(better)} of {len(better)}", f"{order:.2f}"])
    print_table(["", "worse, and refused", "better, and accepted", "Spearman"], rows)
    names = next(iter(results.values()))[0]
    cells = [[name, *(f"{points(it[0][name])} / {points(it[1][name])}" for it in results.values())] for name in names]
    print_table(["true mAP50 / estimate", *results], cells)


if __name__ == "__main__":
    main()
