"""One piece of training, described so that any process with the store can do it."""

from collections.abc import Callable

from pydantic import BaseModel

from relens.config import Config, Schedule
from relens.store.folder import Store


class Job(BaseModel):
    """It goes on from the weights `start`, if any, and adapts them to any `footage`. Names are of the store's blobs."""

    result_key: str = ""
    """Where the first rank writes the `Trained` record."""
    config: Config
    source: str
    footage: str | None = None
    labels: str | None = None
    """The footage's labels, to learn from."""
    source_boxes: str | None = None
    """The source model's boxes on the footage. With no labels, they guide the crops and anchor the teacher."""
    start: str | None = None
    frozen_layers: int = 0

    @property
    def inputs(self) -> object:
        """All that the trained weights depend on."""
        return self.model_dump(exclude={"result_key": True, "config": {"data", "gate", "threshold"}})

    @property
    def schedule(self) -> Schedule:
        return self.config.train if self.start else self.config.source


class Trained(BaseModel):
    weights: str
    losses: dict[str, list[float]]
    """Each term of the objective, averaged over equal stretches of the steps."""


Launch = Callable[[Store, Job], None]
"""Runs a job to its end, or raises."""
