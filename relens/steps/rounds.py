"""What a run builds on, and which of the camera's footage is new to it."""

from collections.abc import Iterator

from pydantic_core import to_json

from relens.data.segments import MARK_BYTES, Segment
from relens.data.snapshot import remains_of
from relens.digests import digest
from relens.errors import InputError
from relens.progress import note
from relens.steps.run import Run
from relens.steps.step import Step
from relens.store.ledger import Basis, Ledger, ledger_key, ledger_of
from relens.store.registry import Camera, Version
from relens.store.store import Store, blob_key


class Rounds:
    """`inputs` are the signatures of the source and the holdout."""

    def __init__(self, step: Step, segments: list[Segment], inputs: list[str | None]) -> None:
        self._step, self._segments, self._camera = step, segments, step.run.request.camera
        self._ledger = ledger_of(step.store, self._camera) if self._camera else Ledger()
        settings = step.config.model_dump(exclude={"cluster", "checkpoint_seconds"})
        step.run.question = digest(to_json([settings, inputs]))
        step.run.listed = step.store.put_blob(b"".join(sorted(one.mark for one in segments)))
        if not segments and not self._ledger.question:
            raise InputError("No footage is left: it is outside the times asked for, or still being written.")

    def choices(self) -> Iterator[tuple[list[Segment], set[str]]]:
        """Segments to read, and the checksums of frames not to take from them. Take the first that gives a frame.

        New footage goes on from the served model. With none, other settings repeat the last run from where it began.
        """
        ledger, store = self._ledger, self._step.store
        if self._unseen(ledger.seen):
            served = Camera(store, self._camera).served() if self._camera else None
            snapshots = served.lineage.snapshots if served else ledger.snapshots
            basis = Basis(seen=ledger.seen, parent=served.number if served else None, snapshots=snapshots)
            segments = self._build_on(basis)
            names = [ledger.snapshots.get(kind) for kind in ("footage", "reserved") if self._step.run.basis.seen]
            older = [one for name in names if (one := remains_of(store, name))]
            yield segments, {frame.checksum for one in older for frame in one.frames}  # Files may have been copied.
        if self._step.run.question != ledger.question and (segments := self._build_on(ledger.basis)):
            yield segments, set()

    def _build_on(self, basis: Basis) -> list[Segment]:
        run, store = self._step.run, self._step.store
        run.parent = Camera(store, self._camera).version(basis.parent) if basis.parent else None
        if self._step.config.from_source or (run.parent and not self._can_continue(run.parent)):
            basis, run.parent = Basis(), None
        run.basis = basis
        return self._unseen(basis.seen)

    def _can_continue(self, parent: Version) -> bool:
        step, lineage = self._step, parent.lineage
        if (lineage.classes, lineage.config.get("model")) != (step.run.classes, step.config.model.model_dump()):
            note(f"Version {parent.number} has other classes or another network, so this starts from the source.")
            return False
        return bool(step.store.hold([blob_key(parent.weights)]))

    def _unseen(self, seen: str | None) -> list[Segment]:
        marks = _marks(self._step.store, seen)
        return [one for one in self._segments if one.mark not in marks]


def record_used(store: Store, run: Run) -> None:
    """Count the run's footage as used. It has a verdict, or had nothing new."""

    def change(ledger: Ledger) -> None:
        ledger.seen = store.put_blob(b"".join(sorted(_marks(store, ledger.seen) | _marks(store, run.listed))))
        if run.snapshots:
            ledger.question, ledger.basis, ledger.snapshots = run.question, run.basis, run.snapshots.model_dump()
            ledger.reference = run.reference or run.snapshots.reserved or ledger.reference

    store.update(ledger_key(run.request.camera), Ledger, change)


def _marks(store: Store, blob: str | None) -> set[bytes]:
    data = store.blob(blob) if blob else b""
    return {data[start : start + MARK_BYTES] for start in range(0, len(data), MARK_BYTES)}
