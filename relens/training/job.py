"""One piece of training, described so that any process with the store can do it."""

from collections.abc import Callable

from pydantic import BaseModel

from relens.config import Config, Schedule
from relens.store.folder import Store


class Job(BaseModel):
    """With `start`, it adapts those weights. Without, it trains the source model. Names are of the store's blobs."""

    result_key: str = ""
    """Where the first rank writes the `Trained` record."""
    config: Config
    source: str
    footage: str | None = None
    labels: str | None = None
    start: str | None = None
    frozen_layers: int = 0

    @property
    def schedule(self) -> Schedule:
        return self.config.train if self.start else self.config.source


class Trained(BaseModel):
    weights: str
    losses: dict[str, list[float]]
    """Each term of the objective, averaged over equal stretches of the steps."""


Launch = Callable[[Store, Job], None]
"""Runs a job to its end, or raises."""
