"""Start a run, and snapshot its inputs."""

from relens.data.ingest import Snapshots, ingest
from relens.data.reserve import split_reserved
from relens.data.snapshot import Snapshot
from relens.digests import code_version
from relens.errors import InputError
from relens.evaluation.holdout import outside
from relens.inference.runtime import ExportedModel
from relens.outside import find_outside
from relens.steps.run import Request, Run, new_run_id
from relens.steps.step import Step, earlier
from relens.store.folder import Store
from relens.store.registry import Camera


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
        if request.camera:
            _check_gate_and_labeller(step)
            _reserve(step, snapshots)
    return run.id


def _check_gate_and_labeller(step: Step) -> None:
    """What would fail after training is refused now."""
    config = step.config
    labels = config.model.task == "detect" and (config.method == "auto" or not step.run.request.holdout)
    for name in labels and config.labeller.model, config.gate.baseline:
        if name:
            find_outside(name)
    if holdout := earlier(step.run.snapshots).holdout:
        frames = Snapshot(step.store, holdout).frames
        if all(box.crowd for frame in frames for box in outside(frame.boxes, frame, step.config.ignore)):
            raise InputError("The holdout has no box outside the ignore zones, so nothing could be measured.")
    elif step.config.gate.baseline:
        raise InputError("A baseline can only be compared on a holdout; give one with --holdout.")


def _reserve(step: Step, snapshots: Snapshots) -> None:
    """A camera reserves footage from its first run without a holdout onward."""
    wanted = not snapshots.holdout or Camera(step.store, step.run.request.camera).reserved()
    if (
        wanted
        and step.config.model.task == "detect"
        and (parts := split_reserved(Snapshot(step.store, snapshots.footage)))
    ):
        snapshots.footage, snapshots.reserved = parts


def _check_task(step: Step) -> None:
    camera, task = step.run.request.camera, step.config.model.task
    served = Camera(step.store, camera).served()
    if served and (its_task := ExportedModel(step.store.blob(served.checksum)).card.task) != task:
        raise InputError(f"The camera {camera!r} is served a model to {its_task}; give one to {task} another name.")
