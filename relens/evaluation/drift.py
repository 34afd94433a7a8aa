"""Whether frames still look like the footage that a model was adapted on."""

import numpy as np

from relens.data.looks import ALIKE, distances, most_unlike

_KEPT = 48


def usual_looks(looks: np.ndarray) -> tuple[list[list[int]], float]:
    """Some of the footage's looks that stand for all, and the distance from them at which a frame has drifted."""
    kept = looks[most_unlike(looks, _KEPT)]
    return kept.tolist(), max(ALIKE, 2 * float(distances(looks, kept).min(axis=1).max()))


def has_drifted(look: np.ndarray, usual: np.ndarray, distance: float) -> bool:
    return bool(distances(look[None], usual).min() > distance)
