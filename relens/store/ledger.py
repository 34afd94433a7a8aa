"""Which of a camera's footage has been used, and what its last judged run built on."""

from pydantic import BaseModel

from relens.store.store import Store


class Basis(BaseModel):
    """What a run builds on. All null means the source model and all the footage."""

    seen: str | None = None
    """The blob of the marks of footage that is not read again."""
    parent: int | None = None
    snapshots: dict[str, str | None] = {}
    """Of an earlier run, to replay from."""


class Ledger(BaseModel):
    question: str = ""
    """A digest of that run's settings, source and holdout."""
    basis: Basis = Basis()
    seen: str | None = None
    snapshots: dict[str, str | None] = {}
    reference: str | None = None
    """Its reserved footage, with model-made boxes."""


def ledger_key(camera: str) -> str:
    return f"cameras/{camera}/ledger.json"


def ledger_of(store: Store, camera: str) -> Ledger:
    return store.get(ledger_key(camera), Ledger) or Ledger()
