"""How many of a camera's recent frames are unlike the footage that its model was adapted on."""

from collections import deque

import numpy as np

from relens.data.looks import look_of
from relens.data.pictures import Picture
from relens.evaluation.drift import has_drifted
from relens.inference.bundle import ModelCard

WINDOW, LEAST_FRAMES = 100, 20


class Drift:
    def __init__(self) -> None:
        self._recent: deque[bool] = deque(maxlen=WINDOW)
        self._usual: np.ndarray | None = None

    def see(self, picture: Picture, card: ModelCard) -> None:
        if card.looks:
            self._usual = np.array(card.looks, np.int16) if self._usual is None else self._usual
            self._recent.append(has_drifted(look_of(picture.image), self._usual, card.usual_distance))

    def score(self) -> float | None:
        recent = self._recent.copy()
        return sum(recent) / len(recent) if len(recent) >= LEAST_FRAMES else None
