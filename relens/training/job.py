"""One piece of training, described so that any process with the store can do it."""

from collections.abc import Callable
from pathlib import PurePosixPath

from pydantic import BaseModel

from relens.config import Config, Schedule
from relens.store.store import Store


class Job(BaseModel):
    """It goes on from the weights `start`, if any, and adapts them to any `footage`. Names are of the store's blobs."""

    result_key: str = ""
    """Where the first rank writes the `Trained` record."""
    run: str = ""
    config: Config
    source: str
    footage: str | None = None
    labels: str | None = None
    """The footage's labels, to learn from."""
    source_boxes: str | None = None
    """The source model's boxes on the footage. With no labels, they guide the crops and anchor the teacher."""
    size: int | None = None
    """The longer side that the footage is scaled to, if not `model.size`."""
    start: str | None = None
    frozen_layers: int = 0

    @property
    def inputs(self) -> object:
        """All that the trained weights depend on."""
        unrelated = {"data", "gate", "threshold", "cluster", "from_source", "promote", "checkpoint_seconds", "pictures"}
        return self.model_dump(exclude={"result_key": True, "run": True, "config": unrelated})

    @property
    def name(self) -> str:
        """Of its lease and its checkpoint."""
        return PurePosixPath(self.result_key).stem

    @property
    def schedule(self) -> Schedule:
        return self.config.train if self.start else self.config.source


class Trained(BaseModel):
    weights: str
    losses: dict[str, list[float]]
    """Each term of the objective, averaged over equal stretches of the steps."""
    labels: list[float] = []
    """The same of the model-made labels in a crop of the footage."""
    kernels: str = ""
    """Which form of the operators ran, on what."""


Launch = Callable[[Store, Job], None]
"""Runs a job to its end, or raises."""
