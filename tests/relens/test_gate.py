import numpy as np
import pytest
import scipy.stats

from relens.config import GateConfig
from relens.data.records import Box, Frame
from relens.evaluation.bootstrap import Comparison, Gain, compare, runs_of
from relens.evaluation.gate import Contender, Contest, judge
from relens.evaluation.holdout import assess
from relens.evaluation.matches import ClassMatches
from relens.evaluation.metrics import Metrics
from relens.evaluation.thresholds import best_threshold


def contender(name, map50, candidate=None, **more):
    metrics = map50 and Metrics(map=0, map50=map50, map75=0, per_class={})
    gain = candidate and Comparison(overall=Gain(value=candidate - map50, error=0.01, boxes=99, runs=12), per_class={})
    return Contender(name=name, checksum=name, weights=name.split()[0], metrics=metrics, beaten_by=gain, **more)


@pytest.mark.parametrize(
    ("candidate", "incumbent", "outcome", "reason"),
    [
        (("new", None), None, "refused", "no holdout"),
        (("new", 0.5), None, "passed", "gains 10.0 points against source, more than the 2.7"),
        (("new", 0.405), None, "refused", "gains 0.5 points against source, and a gain of 1.0 is needed"),
        (("new", 0.42), None, "refused", "but chance could give 2.7"),
        (("new", 0.5), ("old", 0.6), "refused", "loses 10.0 points against old"),
        (("new", 0.25), ("old", 0.1), "refused", "under the floor of 30.0"),
        (("source", 0.4), None, "passed", "reaches the floor"),
        (("old", 0.6), ("old", 0.6), "unchanged", "Nothing is new"),
        (("old with other thresholds", 0.6), ("old", 0.6), "passed", "reaches the floor"),
        (("old", 0.25), ("old", 0.25), "refused", "under the floor"),
    ],
)
def test_the_gate(candidate, incumbent, outcome, reason):
    contest = Contest(
        candidate=contender(*candidate),
        incumbent=incumbent and contender(*incumbent, candidate[1]),
        source_only=contender("source", candidate[1] and 0.4, candidate[1]),
    )
    verdict = judge(contest, GateConfig(min_map50=0.3, min_gain=0.01))
    assert (verdict.outcome, verdict.candidate) == (outcome, candidate[0])
    assert verdict.incumbent == (incumbent and incumbent[0])
    assert reason in " ".join(verdict.reasons)


@pytest.mark.parametrize(
    ("holdout_gain", "estimate", "boxes", "served", "outcome", "reason"),
    [
        (None, 0.1, 99, False, "passed", "not a measured mAP, it agrees 10.0 points better"),
        (None, 0.02, 99, True, "refused", "gate.min_estimated_gain"),
        (None, 0.5, 12, True, "refused", "12 boxes are too few"),
        (-0.005, 0.1, 99, True, "passed", "no more than 1.0 point under"),
        (-0.005, 0.1, 99, False, "refused", "gate.min_gain"),
        (-0.03, 0.1, 99, True, "refused", "loses 3.0 points"),
        (0.1, -0.1, 99, True, "passed", "gains 10.0 points"),
    ],
)
def test_the_estimate_stands_in_for_a_holdout_and_lets_new_footage_count(
    holdout_gain, estimate, boxes, served, outcome, reason
):
    map50 = holdout_gain and 0.5 + holdout_gain
    gain = Comparison(overall=Gain(value=estimate, error=0.005, boxes=boxes, runs=9), per_class={})
    rival = contender("old", map50 and 0.5, map50, estimate=gain)
    verdict = judge(
        Contest(candidate=contender("new", map50), incumbent=rival if served else None, source_only=rival), GateConfig()
    )
    assert (verdict.outcome, verdict.map50) == (outcome, map50)
    assert reason in " ".join(verdict.reasons)


def test_a_baseline_low_recall_and_a_forgotten_source_each_refuse():
    best = contender("old", 0.4, 0.5, beaten_on_source_by=contender("old", 0.7, 0.5).beaten_by)
    contest = Contest(
        candidate=contender("new", 0.5, precision=0.9, recall=0.1),
        incumbent=best,
        best=best,
        source_only=contender("source", 0.4, 0.5),
        baseline=contender("yolo", 0.6, 0.5),
    )
    recall, baseline, source = judge(contest, GateConfig()).reasons
    assert "gate.min_recall" in recall and "loses 10.0 points against yolo" in baseline
    assert "loses 20.0 points on the source" in source


class Holdout:
    """Clips in which each vehicle stays for eight frames. A model finds a vehicle in all of them or in none."""

    def __init__(self, vehicles, length=200):
        self.vehicles = [
            (
                label,
                number * (length - 8) // count,
                (20.0 * slot + number % 8 * 100, 0.0, 20.0 * slot + number % 8 * 100 + 9, 9.0),
            )
            for slot, (label, count) in enumerate(vehicles.items())
            for number in range(count)
        ]
        self.frames = [
            Frame(name="", width=999, height=99, checksum="", clip=str(index // 100), position=index, boxes=boxes)
            for index, boxes in enumerate(
                self._by_frame(length, [(start, Box(xyxy, label)) for label, start, xyxy in self.vehicles])
            )
        ]

    def _by_frame(self, length, boxes):
        return [[box for start, box in boxes if start <= index < start + 8] for index in range(length)]

    def model(self, seed, **skill):
        random, boxes = np.random.default_rng(seed), []
        for label, start, xyxy in self.vehicles:
            place = xyxy if random.random() < skill[label] else (xyxy[0], 50, xyxy[2], 60)
            boxes.append((start, Box(place, label, score=random.random())))
        return assess(self.frames, self._by_frame(len(self.frames), boxes), "detect")

    def verdict(self, ours, theirs):
        gain = compare(ours[1], theirs[1], runs_of(self.frames))
        old = Contender(name="old", checksum="old", weights="old", metrics=theirs[0], beaten_by=gain)
        new = Contender(name="new", checksum="new", weights="new", metrics=ours[0])
        return judge(Contest(candidate=new, incumbent=old, best=old, source_only=old), GateConfig())


def test_the_bootstraps_own_ap_is_cocos():
    holdout = Holdout({"car": 60, "bus": 9})
    ours, theirs = holdout.model(0, car=0.8, bus=0.4), holdout.model(1, car=0.5, bus=0.6)
    gain = compare(ours[1], theirs[1], runs_of(holdout.frames))
    assert gain.overall.value == pytest.approx(ours[0].map50 - theirs[0].map50)
    assert gain.per_class["bus"].value == pytest.approx(
        ours[0].per_class["bus"].map50 - theirs[0].per_class["bus"].map50
    )
    assert gain.per_class["bus"].error > gain.per_class["car"].error > 0
    precision, recall = ours[1].precision_and_recall({"car": 0, "bus": 2})
    assert recall == pytest.approx(precision * 60 / 69)


def test_of_thirty_equally_good_candidates_at_most_one_is_promoted_and_a_better_one_is():
    holdout, promotions = Holdout({"car": 150, "bus": 60}), 0
    served = holdout.model(0, car=0.7, bus=0.7)
    for seed in range(1, 31):
        candidate = holdout.model(seed, car=0.7, bus=0.7)
        if holdout.verdict(candidate, served).outcome == "passed":
            served, promotions = candidate, promotions + 1
    assert promotions <= 1
    assert holdout.verdict(holdout.model(99, car=0.95, bus=0.95), served).outcome == "passed"


@pytest.mark.parametrize(("buses", "refused"), [(1, False), (60, True)])
def test_a_lost_class_refuses_unless_it_is_too_small_to_tell(buses, refused):
    holdout = Holdout({"car": 100, "bus": buses})
    verdict = holdout.verdict(holdout.model(0, car=1, bus=0), holdout.model(0, car=0, bus=1))
    assert any("on the class 'bus'" in reason for reason in verdict.reasons) == refused


def test_one_bus_does_not_hide_an_estimated_gain_on_many_cars():
    holdout = Holdout({"car": 100, "bus": 1})
    ours, theirs = holdout.model(0, car=0.9, bus=0), holdout.model(0, car=0.5, bus=1)
    gain = compare(ours[1], theirs[1], runs_of(holdout.frames), estimate=True)
    car, bus = gain.per_class["car"].value, gain.per_class["bus"].value
    assert gain.overall.value == pytest.approx((100 * car + 8 * bus) / 108)
    assert gain.overall.value > gain.overall.margin(0.99) and ours[0].map50 < theirs[0].map50


def test_runs_stay_within_a_clip_whatever_the_order_of_the_frames():
    frames = Holdout({"car": 1}).frames[::-1]
    runs = runs_of(frames)
    assert 12 <= len(set(runs)) <= 16
    assert (np.diff(runs) <= 0).all() and runs[99] != runs[100]


@pytest.mark.parametrize("runs", [5, 12, 300])
def test_the_margin_is_students_t(runs):
    margin = Gain(value=0, error=1, boxes=1, runs=runs).margin(0.99)
    assert margin == pytest.approx(scipy.stats.t.ppf(0.99, runs - 1), rel=0.025)


def test_a_threshold_falls_where_hits_give_way_to_misses():
    scores, hits = (
        np.linspace(0.9, 0.1, 41).round(2).tolist(),
        [True] * 10 + [False] + [True] * 9 + [False] * 20 + [True],
    )
    assert best_threshold(ClassMatches(truths=[20], frames=[0] * 41, scores=scores, hits=hits)) == 0.52
    assert best_threshold(ClassMatches(truths=[5], frames=[0], scores=[0.9], hits=[True])) is None
