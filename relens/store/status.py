"""How each camera's runs have been going."""

from datetime import datetime
from typing import Literal

from pydantic import BaseModel

from relens.store.registry import now
from relens.store.store import Store

State = Literal["running", "promoted", "held", "refused", "unchanged", "nothing new", "failed"]


class Status(BaseModel):
    run: str = ""
    state: State = "running"
    reasons: list[str] = []
    updated: datetime | None = None
    """These four are of the run that last started or ended."""
    finished: datetime | None = None
    """When a run last ended, other than by failing."""
    newest_footage: datetime | None = None
    verdict: State | None = None
    judged_run: str | None = None
    """These two are of the last run that came as far as the gate."""
    failures: int = 0
    refusals: int = 0
    """How many in a row."""


def status_key(camera: str) -> str:
    return f"status/{camera}.json"


def report_key(run: str) -> str:
    return f"runs/{run}/report.html"


def record_status(
    store: Store, camera: str, run: str, state: State, reasons: list[str], newest_footage: datetime | None = None
) -> None:
    """Recording the same state of the same run again counts nothing twice."""

    def change(status: Status) -> None:
        repeated = (status.run, status.state) == (run, state)
        status.run, status.state, status.reasons, status.updated = run, state, reasons, now()
        status.newest_footage = newest_footage or status.newest_footage
        if repeated or state == "running":
            return
        if state == "failed":
            status.failures += 1
            return
        status.failures, status.finished = 0, status.updated
        if state != "nothing new":
            status.verdict, status.judged_run = state, run
            status.refusals = status.refusals + 1 if state == "refused" else 0

    store.update(status_key(camera), Status, change)
