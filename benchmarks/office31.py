"""Accuracy on the six Office-31 tasks, and their τ-scores.

python benchmarks/office31.py --data OFFICE31 --store STORE
"""

import statistics

from experiments import Experiment, measure_all, parser_for
from tables import print_table

from relens.evaluation.gate import points

TASKS = [
    ("amazon", "webcam"),
    ("dslr", "webcam"),
    ("webcam", "dslr"),
    ("amazon", "dslr"),
    ("dslr", "amazon"),
    ("webcam", "amazon"),
]
PUBLISHED, FROZEN = ("method=dagtl",), "train.frozen_layers=49"
METHODS = {
    "source only": ("method=source-only", FROZEN),
    "DAGTL-IC, backbone frozen": (*PUBLISHED, FROZEN),
    "DAGTL-IC, τ's layers frozen": PUBLISHED,
    "auto": ("method=auto",),
}


def main() -> None:
    options = parser_for(__doc__).parse_args()
    common = "model.kind=classifier", "data.transductive=true", *options.set
    tasks = [
        Experiment(options.store, options.data / source, options.data / target, options.data / target, common)
        for source, target in TASKS
    ]
    rows = {name: [task.but(*settings) for task in tasks] for name, settings in METHODS.items()}
    results = measure_all(experiment for row in reversed(rows.values()) for experiment in row)
    scores = [task.run().transferability for task in tasks]
    lines = [["τ", *(f"{score.tau:.3f}" for score in scores), ""]]
    lines.append(["first trained layer", *(str(score.first_trained_layer) for score in scores), ""])
    for name, row in rows.items():
        figures = [results[experiment].accuracy for experiment in row]
        lines.append([name, *map(points, [*figures, statistics.fmean(figures)])])
    print_table(["", *(f"{source[0]} → {target[0]}".upper() for source, target in TASKS), "mean"], lines)


if __name__ == "__main__":
    main()
