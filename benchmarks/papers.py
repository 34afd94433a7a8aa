"""What the papers' methods, and each of their parts, are worth on real cameras.

python benchmarks/papers.py methods|parts|scales|detectors --data CAMERAS --store STORE
"""

import argparse
import functools
import statistics
from collections.abc import Callable
from dataclasses import replace

import numpy as np
import torch
from experiments import Experiment, measure_all, parser_for
from PIL import Image
from tables import print_table

from relens.data.pictures import fit
from relens.data.snapshot import Snapshot
from relens.evaluation.gate import points
from relens.inference.preprocessing import model_input
from relens.store.store import Store

SCORED = {
    ("street", "toll-day"): ("car", "bus", "truck"),
    ("toll-day", "toll-night"): ("car", "truck"),
    ("street", "junction"): ("car", "motorcycle"),
}
COMMON = "method=dab", "labeller.model=null"
SOURCE_STEPS = {"street": 1500, "toll-day": 600}
EQUAL = ("train={steps: 150, source_share: 0.5, learning_rate: 0.0003}",)
SOURCE_ONLY, DAGTL, DAB = ("method=source-only",), ("method=dagtl",), ("method=dab",)
ALIGNMENT_ONLY, SUPPRESSION_ONLY = (*DAB, "dab.suppression=0"), (*DAB, "dab.alignment=0")
NO_ALIGNMENT = "dab={alignment: 0, suppression: 0}", "dagtl.objects=false"
ORACLE = "method=auto", *NO_ALIGNMENT

Pair = Callable[..., Experiment]


def pair_of(options: argparse.Namespace, source: str, target: str, *settings: str, equal=EQUAL) -> Experiment:
    common = *COMMON, f"source.steps={SOURCE_STEPS[source]}", *equal, *settings, *options.set
    paths = f"{source}/train.json", f"{target}/train", f"{target}/test.json"
    return Experiment(options.store, *(options.data / path for path in paths), common)


def show(header: list[str], rows: dict[str, list[list[Experiment]]]) -> None:
    """Each cell lists its experiments' mAP50 over the scored classes of the camera that they are tested on."""
    results = measure_all(one for row in rows.values() for cell in row for one in cell)

    def map50(experiment: Experiment) -> str:
        tested = experiment.tested_on or experiment
        classes = SCORED[tested.source.parent.name, tested.holdout.parent.name]
        return points(statistics.fmean(results[experiment].per_class[name].map50 for name in classes))

    print_table(["", *header], ([name, *(", ".join(map(map50, cell)) for cell in row)] for name, row in rows.items()))


def methods(pair: Pair) -> None:
    pairs = [pair(*names) for names in SCORED]
    seeds = {"source only": SOURCE_ONLY, "DAGTL-OD": DAGTL, "DAB": DAB}
    rows = {"source model": [[replace(one, variant=None)] for one in pairs]}
    rows |= {name: [[one.but(*it), one.but(*it, "seed=1")] for one in pairs] for name, it in seeds.items()}
    rows["DAB, alignment branch alone"] = [[one.but(*ALIGNMENT_ONLY)] for one in pairs]
    rows["DAB, suppression branch alone"] = [[one.but(*SUPPRESSION_ONLY)] for one in pairs]
    rows["oracle"] = [[one.but(*ORACLE, oracle=one.holdout.with_name("train.json"))] for one in pairs]
    show([" → ".join(names) for names in SCORED], rows)


def parts(pair: Pair) -> None:
    variants = {
        "source only": SOURCE_ONLY,
        "DAGTL-OD: τ's layers frozen, λ = 0.1": DAGTL,
        "no layer frozen": (*DAGTL, "train.frozen_layers=0"),
        "all layers frozen": (*DAGTL, "train.frozen_layers=1000"),
        "λ = 0": (*DAGTL, "dagtl={images: false, objects: false}"),
        "λ = 0.4": (*DAGTL, "dagtl.alignment=0.4"),
        "λ = 1": (*DAGTL, "dagtl.alignment=1"),
    }
    show(["mAP50"], {name: [[pair("street", "toll-day").but(*variant)]] for name, variant in variants.items()})


def scales(pair: Pair) -> None:
    """Models adapted to toll-day, on its frames at other sizes and on a camera that they have never seen."""
    seen, sizes = pair("street", "toll-day"), (384, None, 896)
    rows = {
        name: [[seen.but(*variant, tested_size=size)] for size in sizes]
        + [[seen.but(*variant, tested_on=pair("street", "junction"))]]
        for name, variant in {"source only": SOURCE_ONLY, "DAGTL-OD": DAGTL, "DAB": DAB}.items()
    }
    show([*(f"toll-day at {size or seen.config.model.size}" for size in sizes), "junction, unseen"], rows)


def detectors(pair: Pair) -> None:
    """Short runs of the papers' two detectors, and how far their exported files are from PyTorch."""
    short = "source={steps: 200, batch: 12}", "train={steps: 40, batch: 12}", "data.frames=100"
    runs = {
        kind: pair("street", "toll-day", f"model.kind={kind}", *DAGTL, *short, equal=())
        for kind in ("faster-rcnn", "ssd")
    }
    show(["source model", "DAGTL-OD"], {k: [[replace(v, variant=None)], [v.but(*DAGTL)]] for k, v in runs.items()})
    rows = [[kind, *(f"{gap:.1e}" for gap in export_gaps(run.but(*DAGTL)))] for kind, run in runs.items()]
    print_table(["largest difference", "pixels", "score"], rows)


@torch.inference_mode()
def export_gaps(experiment: Experiment) -> tuple[float, float]:
    """Over some frames of the holdout, their top strips, and a blank frame."""
    model, exported = experiment.exported()
    holdout, size = Snapshot(Store(experiment.store), experiment.run().snapshots.holdout), exported.card.size
    frames = [holdout.picture(index, size).image for index in range(0, len(holdout), 20)]
    frames += [frame.crop((0, 0, frame.width, 48)) for frame in frames] + [Image.new("RGB", (size, size), "grey")]
    gaps = []
    for frame in frames:
        images = model_input(fit(frame, size))
        (boxes, scores), (our_boxes, our_scores) = model(torch.from_numpy(images)), exported.outputs(images)
        best = scores[0].amax(-1).topk(100).indices.numpy()  # Equal scores may come in either order.
        distance = np.abs(boxes.numpy()[0, best, None] - our_boxes[0]).max(-1)
        gaps.append((distance.min(1).max(), np.abs(scores.numpy()[0, best] - our_scores[0, distance.argmin(1)]).max()))
    return tuple(np.max(gaps, axis=0))


def print_chosen(description: str, *tables: Callable[[Pair], None]) -> None:
    """Prints the tables that the command line names."""
    by_name, parser = {table.__name__: table for table in tables}, parser_for(description)
    parser.add_argument("tables", nargs="+", choices=by_name)
    options = parser.parse_args()
    for name in options.tables:
        by_name[name](functools.partial(pair_of, options))


if __name__ == "__main__":
    print_chosen(__doc__, methods, parts, scales, detectors)
