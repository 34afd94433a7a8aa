"""Start a run, and snapshot its inputs."""

from relens.data.ingest import ingest
from relens.data.snapshot import Snapshot
from relens.digests import code_version
from relens.errors import InputError
from relens.inference.runtime import ExportedModel
from relens.steps.run import Request, Run, new_run_id
from relens.steps.step import Step
from relens.store.folder import Store
from relens.store.registry import Camera
from relens.weights import labeller_classes


def start_run(store: str, request: Request, run_id: str = "") -> str:
    run = Run(id=run_id or new_run_id(), request=request, code_version=code_version())
    run.save(Store(store, create=True))
    with Step("ingest", store, run.id) as step:
        if request.camera:
            _check_task(step)
        snapshots, step.run.skipped = ingest(
            step.store, request.source, request.footage, request.holdout, step.config.data, step.config.model.task
        )
        step.run.snapshots = snapshots
        step.run.classes = Snapshot(step.store, snapshots.source).classes
        if request.camera and step.config.active_labeller:
            labeller_classes(step.config.active_labeller)  # A wrong name is refused now, and not after training.
    return run.id


def _check_task(step: Step) -> None:
    camera, task = step.run.request.camera, step.config.model.task
    served = Camera(step.store, camera).served()
    if served and (its_task := ExportedModel(step.store.blob(served.checksum)).card.task) != task:
        raise InputError(f"The camera {camera!r} is served a model to {its_task}; give one to {task} another name.")
