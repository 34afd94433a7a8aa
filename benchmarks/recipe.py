"""What `auto` is measured against, and what each of its parts is worth.

python benchmarks/recipe.py bounds|rivals|ablation --data CAMERAS --store STORE
"""

from dataclasses import replace

import soft_teacher
from experiments import Experiment
from papers import DAB, ORACLE, SCORED, Pair, print_chosen, show

DETR = "facebook/detr-resnet-50"
LABELLED = "method=auto", f"labeller.model={DETR}"
ITS_OWN_RATES = "train={source_share: 0.25, learning_rate: 0.001}"
HEADER = [" → ".join(names) for names in SCORED]


def short_auto(pair: Pair, names: tuple[str, str]) -> Experiment:
    """With as few steps as the papers' methods are given."""
    return pair(*names, *LABELLED).but(ITS_OWN_RATES)


def bounds(pair: Pair) -> None:
    """What `camera.py`'s figures lie between. The oracle has the default steps and rates."""
    pairs = [pair(*names) for names in SCORED]
    full = *ORACLE, ITS_OWN_RATES, "train.steps=1000"
    rows = {
        "source model": [[replace(one, variant=None)] for one in pairs],
        "DETR as it comes": [[replace(one, outside=DETR)] for one in pairs],
        "oracle": [[one.but(*full, oracle=one.holdout.with_name("train.json"))] for one in pairs],
    }
    show(HEADER, rows)


def rivals(pair: Pair) -> None:
    rows = {
        "auto": [short_auto(pair, names) for names in SCORED],
        "DAB": [pair(*names).but(*DAB) for names in SCORED],
        "soft mean teacher": [
            pair(*names).but(*soft_teacher.SETTINGS, launch=soft_teacher.train_soft_teacher) for names in SCORED
        ],
    }
    show(HEADER, {name: [[one, one.but("seed=1")] for one in row] for name, row in rows.items()})


def ablation(pair: Pair) -> None:
    variants = {
        "auto": (),
        "no alignment terms": ("dab={alignment: 0, suppression: 0}", "dagtl.objects=false"),
        "no layer frozen": ("train.frozen_layers=0",),
    }
    show(HEADER, {name: [[short_auto(pair, names).but(*it)] for names in SCORED] for name, it in variants.items()})


if __name__ == "__main__":
    print_chosen(__doc__, bounds, rivals, ablation)
