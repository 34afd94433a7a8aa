"""A run's record, which every step reads and adds to."""

import secrets
from datetime import datetime

from pydantic import BaseModel, Field

from relens.config import Config
from relens.data.records import Skipped
from relens.errors import NotFoundError
from relens.evaluation.gate import Contest
from relens.failures import Failure
from relens.store.ledger import Basis
from relens.store.registry import Verdict, Version, now
from relens.store.status import State, report_key
from relens.store.store import Store
from relens.training.job import Trained


class Request(BaseModel):
    camera: str
    """Empty for a run that stops at the τ-score."""
    source: str
    footage: list[str]
    holdout: str | None = None
    config: Config


class Snapshots(BaseModel):
    source: str
    footage: str
    """The frames to train on, replayed ones included."""
    holdout: str | None = None
    reserved: str | None = None
    reserved_before: str | None = None
    """New footage that is kept out of training, and some that earlier runs kept out."""


class Transferability(BaseModel):
    tau: float
    first_trained_layer: int
    """Counting from 1."""
    layers: int
    per_class: dict[str, float]


class StepRecord(BaseModel):
    seconds: float = 0
    computed: list[str] = []
    reused: list[str] = []
    """What the step had to make, and what it found in the store."""


class Run(BaseModel):
    id: str
    request: Request
    code_version: str
    started: datetime = Field(default_factory=now)
    state: State = "running"
    reasons: list[str] = []
    ended: bool = False
    steps: dict[str, StepRecord] = {}
    failure: Failure | None = None

    question: str = ""
    basis: Basis = Basis()
    parent: Version | None = None
    listed: str | None = None
    """The blob of the marks of all the footage that it found."""
    snapshots: Snapshots | None = None
    replayed: int = 0
    classes: list[str] = []
    skipped: list[Skipped] = []
    source_model: Trained | None = None
    source_boxes: str | None = None
    """The source model's boxes on the footage."""
    transferability: Transferability | None = None
    labels: str | None = None
    size: int | None = None
    """The longer side that the footage is scaled to, if its vehicles need more than `model.size`."""
    reference: str | None = None
    reference_before: str | None = None
    """The two sets of reserved footage, as snapshots with model-made boxes."""
    frozen_layers: int = 0
    adapted: Trained | None = None
    candidate_onnx: str | None = None
    candidate_int8: str | None = None
    source_onnx: str | None = None
    features: str | None = None
    """The blob of both domains' features, before and after adaptation."""
    contest: Contest | None = None
    version: int | None = None
    verdict: Verdict | None = None

    @property
    def report_key(self) -> str:
        return report_key(self.id)

    def save(self, store: Store) -> None:
        store.put(run_key(self.id), self)


def new_run_id() -> str:
    return f"{now():%Y%m%d-%H%M%S}-{secrets.token_hex(3)}"


def load_run(store: Store, run_id: str) -> Run:
    if (run := store.get(run_key(run_id), Run)) is None:
        raise NotFoundError(f"The store has no run {run_id}.")
    return run


def run_key(run_id: str) -> str:
    return f"runs/{run_id}/run.json"
