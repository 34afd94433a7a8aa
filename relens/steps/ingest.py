"""Start a run, and snapshot its inputs."""

from relens.data.ingest import ingest
from relens.data.snapshot import Snapshot
from relens.digests import code_version
from relens.steps.run import Request, Run, new_run_id
from relens.steps.step import Step
from relens.store.folder import Store
from relens.weights import labeller_classes


def start_run(store: str, request: Request, run_id: str = "") -> str:
    run = Run(id=run_id or new_run_id(), request=request, code_version=code_version())
    run.save(Store(store, create=True))
    with Step("ingest", store, run.id) as step:
        snapshots, step.run.skipped = ingest(
            step.store, request.source, request.footage, request.holdout, step.config.data
        )
        step.run.snapshots = snapshots
        step.run.classes = Snapshot(step.store, snapshots.source).classes
        if request.camera and step.config.active_labeller:
            labeller_classes(step.config.active_labeller)  # A wrong name is refused now, and not after training.
    return run.id
