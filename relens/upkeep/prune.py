"""Removing old runs, and old frames."""

import contextlib
from collections import Counter
from datetime import timedelta

from pydantic import BaseModel

from relens.data.snapshot import Snapshot
from relens.report.pictures import without_pictures
from relens.steps.run import Run, run_key
from relens.store.backend import Stamp
from relens.store.leases import lease
from relens.store.registry import Camera, now
from relens.store.status import report_key
from relens.store.store import PRUNING, Store, blob_key, checksums_in

LONGEST_RUN = timedelta(days=3)
"""A run that has not ended is taken to be live until it has written nothing for this long."""
_FOLDERS = "runs", "holds", "blobs", "snapshots", "frames", "cache", "uploads", "partial"


class Pruned(BaseModel):
    deleted: bool
    runs: list[str]
    reports: list[str]
    """The runs whose reports lose their pictures."""
    files: dict[str, int]
    bytes: dict[str, int]
    """For each of the store's folders."""


def prune(store: Store, runs_age: timedelta, frames_age: timedelta | None = None, delete: bool = False) -> Pruned:
    """What goes, if `delete` is set. Past `frames_age`, frames go even if a served model trained on them."""
    with lease(store.backend, PRUNING) if delete else contextlib.nullcontext():
        files = {key: stamp for folder in _FOLDERS for key, stamp in store.listing(folder)}
        plan = _Plan(store, files, runs_age, frames_age)
        doomed = [key for key, stamp in files.items() if plan.removes(key, stamp)]
        pages = {
            run: bare
            for run in plan.losing_pictures
            if (page := store.read(report_key(run))) and (bare := without_pictures(page)) != page
        }
        if delete:
            for run, page in pages.items():
                store.write(report_key(run), page)
            for key in doomed:
                store.delete(key)
    counts, sizes = Counter[str](), Counter[str]()
    for key in doomed:
        counts[key.partition("/")[0]] += 1
        sizes[key.partition("/")[0]] += files[key].size
    return Pruned(deleted=delete, runs=sorted(plan.old_runs), reports=sorted(pages), files=counts, bytes=sizes)


class _Plan:
    def __init__(
        self, store: Store, files: dict[str, Stamp], runs_age: timedelta, frames_age: timedelta | None
    ) -> None:
        self._store, self._files = store, files
        self._old, self._dead = (now() - runs_age).timestamp(), (now() - LONGEST_RUN).timestamp()
        self._submitting = (now() - timedelta(days=1)).timestamp()
        self._old_frames = 0 if frames_age is None else (now() - frames_age).timestamp()

        written: dict[str, float] = {}
        for key, stamp in files.items():
            if key.startswith(("runs/", "holds/")):
                written[key.split("/")[1]] = max(stamp.modified, written.get(key.split("/")[1], 0))
        records = {run: store.read(run_key(run)) or b"" for run in written}
        runs = {run: Run.model_validate_json(record) for run, record in records.items() if record}
        self._live = {run for run in written if written[run] > self._dead and not (run in runs and runs[run].ended)}
        self.old_runs = {run for run in written if written[run] < self._old} - self._live
        kept = runs.keys() - self.old_runs
        self.losing_pictures = {run for run in kept - self._live if self._shows_old_frames(runs[run])}

        holds = [
            store.read(key) or b"" for key in files if key.startswith("holds/") and key.split("/")[1] in self._live
        ]
        self._held_keys = {key for hold in holds for key in hold.decode().split()}
        self._held = self._with_packs([*holds, *(records[run] for run in self._live)])
        self._named = self._with_packs([*(records[run] for run in kept), *self._camera_records()]) | self._held
        self._uploading = any("/uploads/" in runs[run].request.model_dump_json() for run in self._live & runs.keys())

    def removes(self, key: str, stamp: Stamp) -> bool:
        folder, second, *_ = key.split("/")
        if folder == "runs":
            return second in self.old_runs
        if folder == "holds":
            return second not in self._live
        if folder == "partial":
            return stamp.modified < self._dead
        if folder == "uploads":
            # A run that is being submitted has no record yet.
            age = min(self._submitting, max(self._old, self._old_frames))
            return stamp.modified < age and not self._uploading
        if key in self._held_keys or second in self._held:
            return False
        if key.startswith(("frames/", "cache/features/")) and stamp.modified < self._old_frames:
            return True
        if stamp.modified >= self._old:
            return False
        if key.startswith("cache/results/"):  # The source model's is old, and still saves every run its training.
            names = checksums_in(self._store.read(key) or b"")
            return not names or not names <= self._named
        if key.startswith("cache/checkpoints/"):
            return stamp.modified < self._dead
        return second not in self._named

    def _shows_old_frames(self, run: Run) -> bool:
        if not (self._old_frames and run.snapshots):
            return False
        shown = run.snapshots.holdout or run.snapshots.reserved or run.snapshots.footage
        stamps = [self._files.get(blob_key(pack, "frames")) for pack in Snapshot(self._store, shown).packs]
        return any(not stamp or stamp.modified < self._old_frames for stamp in stamps)

    def _camera_records(self) -> list[bytes]:
        """The ledgers, and the versions that are served, that a rollback returns to, or that are recent."""
        records = [
            self._store.read(key) or b"" for key, _ in self._store.listing("cameras") if key.endswith("/ledger.json")
        ]
        for name in {name.partition("/")[0] for name in self._store.names("cameras")}:
            camera = Camera(self._store, name)
            stack = camera.service().stack
            kept = [one for one in camera.versions() if one.number in stack or one.created.timestamp() >= self._old]
            records += [one.model_dump_json().encode() for one in kept]
        return records

    def _with_packs(self, records: list[bytes]) -> set[str]:
        names = set[str]().union(*map(checksums_in, records))
        snapshots = [Snapshot(self._store, name) for name in names if blob_key(name, "snapshots") in self._files]
        return names.union(*(snapshot.packs for snapshot in snapshots))
