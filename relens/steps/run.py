"""A run's record, which every step reads and adds to."""

import secrets
from datetime import UTC, datetime

from pydantic import BaseModel

from relens.config import Config
from relens.data.ingest import Snapshots
from relens.data.records import Skipped
from relens.errors import RelensError
from relens.evaluation.gate import Contest
from relens.store.folder import Store
from relens.store.registry import Verdict
from relens.training.job import Trained


class Request(BaseModel):
    camera: str
    """Empty for a run that stops at the τ-score."""
    source: str
    footage: list[str]
    holdout: str | None = None
    config: Config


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


class Failure(BaseModel):
    message: str
    bad_input: bool


class Run(BaseModel):
    id: str
    request: Request
    code_version: str
    steps: dict[str, StepRecord] = {}
    failure: Failure | None = None

    snapshots: Snapshots | None = None
    classes: list[str] = []
    skipped: list[Skipped] = []
    source_model: Trained | None = None
    source_boxes: str | None = None
    """The source model's boxes on the footage."""
    transferability: Transferability | None = None
    labels: str | None = None
    reference: str | None = None
    """The reserved footage, as a snapshot with model-made boxes."""
    frozen_layers: int = 0
    adapted: Trained | None = None
    candidate_onnx: str | None = None
    source_onnx: str | None = None
    contest: Contest | None = None
    version: int | None = None
    verdict: Verdict | None = None
    promoted: bool = False

    @property
    def report_key(self) -> str:
        return f"runs/{self.id}/report.html"

    def save(self, store: Store) -> None:
        store.write(_record_key(self.id), self.model_dump_json(indent=1).encode())


def new_run_id() -> str:
    return f"{datetime.now(UTC):%Y%m%d-%H%M%S}-{secrets.token_hex(3)}"


def load_run(store: Store, run_id: str) -> Run:
    data = store.read(_record_key(run_id))
    if data is None:
        raise RelensError(f"The store has no run {run_id}.")
    return Run.model_validate_json(data)


def _record_key(run_id: str) -> str:
    return f"runs/{run_id}/run.json"
