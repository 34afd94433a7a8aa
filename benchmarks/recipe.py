"""What `auto` is measured against, and what each of its parts is worth.

python benchmarks/recipe.py bounds|rivals|ablation --data CAMERAS --store STORE
"""

from dataclasses import replace

import soft_teacher
from experiments import Experiment
from papers import NO_ALIGNMENT, ORACLE, SCORED, Pair, print_chosen, show

DETR = "facebook/detr-resnet-50"
SHORT = "train.steps=150"  # As many as the papers' methods are given.
NIGHT = "toll-day", "toll-night"
HEADER = [" → ".join(names) for names in SCORED]


def auto(pair: Pair, names: tuple[str, str]) -> Experiment:
    """The default run, with no holdout. It shares its weights with `camera.py`'s."""
    default = pair(*names, "method=auto", f"labeller.model={DETR}", equal=())
    return replace(default, variant=(), reserves=True, tested_on=pair(*names))


def oracle(pair: Pair, names: tuple[str, str]) -> Experiment:
    """The same frames and steps, with their true labels."""
    default = auto(pair, names)
    return default.but(*ORACLE, oracle=default.holdout.with_name("train.json"))


def soft(plain: Experiment) -> Experiment:
    return plain.but(*soft_teacher.SETTINGS, launch=soft_teacher.train_soft_teacher)


def bounds(pair: Pair) -> None:
    rows = {
        "source model": [pair(*names) for names in SCORED],
        "DETR as it comes": [replace(pair(*names), outside=DETR) for names in SCORED],
        "auto": [auto(pair, names) for names in SCORED],
        "oracle": [oracle(pair, names) for names in SCORED],
    }
    show(HEADER, {name: [[one] for one in row] for name, row in rows.items()})


def rivals(pair: Pair) -> None:
    rows = {
        "auto": [auto(pair, names).but(SHORT) for names in SCORED],
        "soft mean teacher": [soft(pair(*names)) for names in SCORED],
    }
    show(HEADER, {name: [[one, one.but("seed=1")] for one in row] for name, row in rows.items()})


def ablation(pair: Pair) -> None:
    variants = {"auto": (), "no alignment terms": NO_ALIGNMENT, "no layer frozen": ("train.frozen_layers=0",)}
    show([" → ".join(NIGHT)], {name: [[auto(pair, NIGHT).but(SHORT, *it)]] for name, it in variants.items()})


if __name__ == "__main__":
    print_chosen(__doc__, bounds, rivals, ablation)
