"""The report's charts, each as a `data:` URI."""

import base64
import io
import math
import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import matplotlib
import numpy as np
from matplotlib.figure import Figure

from relens.evaluation.matches import Matches

COLOURS = {"Source only": "#8c959f", "Served before": "#d97706", "Candidate": "#0969da"}
_MOST_PANELS, _COLUMNS = 8, 4
matplotlib.rcParams.update(
    {"text.parse_math": False, "font.size": 9, "axes.spines.top": False, "axes.spines.right": False}
)


def precision_recall(models: Mapping[str, Matches]) -> str:
    """For the commonest classes."""
    classes = models["Candidate"].classes
    names = sorted(classes, key=lambda name: -sum(classes[name].truths))[:_MOST_PANELS]
    figure, panels = _panels(names, height=2.5)
    for name, axes in panels.items():
        for model, matches in models.items():
            found = np.cumsum(matches.classes[name].hits)
            precision = np.maximum.accumulate((found / np.arange(1, len(found) + 1))[::-1])[::-1]
            axes.plot(found / sum(classes[name].truths), precision, color=COLOURS[model], label=model)
        axes.set(xlim=(0, 1), ylim=(0, 1.02), xlabel="recall", ylabel="precision")
    figure.legend(*axes.get_legend_handles_labels(), loc="outside lower center", ncols=3, frameon=False)
    return _uri(figure)


def curves(terms: Mapping[str, Sequence[float]], steps: int) -> str:
    figure, panels = _panels(list(terms), height=2)
    for name, axes in panels.items():
        axes.plot(np.linspace(0, steps, len(terms[name]) + 1)[1:], terms[name], color=COLOURS["Candidate"])
        axes.set(xlabel="step", ylim=(0, None))
    return _uri(figure)


def domains(features: Mapping[str, np.ndarray], is_footage: np.ndarray) -> str:
    """A t-SNE of each set of features [samples, D]."""
    from sklearn.manifold import TSNE

    figure, panels = _panels(list(features), height=3.2, width=4)
    for name, axes in panels.items():
        unit = features[name] / np.linalg.norm(features[name], axis=1, keepdims=True).clip(min=1e-9)
        tsne = TSNE(perplexity=min(30, len(unit) / 3), init="random", max_iter=400, random_state=0)
        points = tsne.fit_transform(unit)
        for label, rows, colour in ("source", ~is_footage, "#8c959f"), ("footage", is_footage, "#0969da"):
            axes.scatter(*points[rows].T, s=9, color=colour, label=label, linewidths=0)
        axes.set_axis_off()
    figure.legend(*axes.get_legend_handles_labels(), loc="outside lower center", ncols=2, frameon=False)
    return _uri(figure)


def _panels(titles: Sequence[str], height: float, width: float = 2.6) -> tuple[Figure, dict[str, Any]]:
    columns, rows = min(_COLUMNS, len(titles)), math.ceil(len(titles) / _COLUMNS)
    figure = Figure((width * columns, height * rows), layout="constrained")
    return figure, {one: figure.add_subplot(rows, columns, at, title=one[:30]) for at, one in enumerate(titles, 1)}


def _uri(figure: Figure) -> str:
    data = io.BytesIO()
    with warnings.catch_warnings(action="ignore"):  # The font may lack a letter of a class's name.
        figure.savefig(data, format="svg", metadata={"Date": None})
    return f"data:image/svg+xml;base64,{base64.b64encode(data.getvalue()).decode()}"
