"""Start a run, and snapshot its inputs."""

from dataclasses import replace

from relens.data.ingest import Ingest, labelled_input, signature
from relens.data.listing import in_classes
from relens.data.overlap import KnownFrames
from relens.data.replay import replayed
from relens.data.reserve import split_reserved
from relens.data.segments import choose_segments, list_segments
from relens.data.snapshot import Snapshot, remains_of
from relens.digests import code_version
from relens.errors import InputError
from relens.evaluation.holdout import outside
from relens.outside import find_outside
from relens.steps.rounds import Rounds
from relens.steps.run import Request, Run, Snapshots, new_run_id
from relens.steps.step import Step, earlier
from relens.store.registry import Camera
from relens.store.status import record_status
from relens.store.store import Store

_RESERVED_BEFORE = 60


def start_run(store: str, request: Request, run_id: str = "") -> Run:
    """The run comes back with no snapshots if it has nothing new to learn from."""
    run = Run(id=run_id or new_run_id(), request=request, code_version=code_version())
    run.save(Store(store, create=True))
    with Step("ingest", store, run.id) as step:
        if request.camera:
            record_status(step.store, request.camera, run.id, "running", [])
            _check_task(step)
        _ingest(step)
        if request.camera and step.run.snapshots:
            _check_gate_and_labeller(step)
    return step.run


def _ingest(step: Step) -> None:
    run, request, data, task = step.run, step.run.request, step.config.data, step.config.model.task
    source = labelled_input(request.source, data, task)
    run.classes, signed = list(source.classes), signature(source)
    holdout = in_classes(labelled_input(request.holdout, data, task), run.classes) if request.holdout else None
    footage = list_segments(request.footage, data)
    if request.camera:
        record_status(step.store, request.camera, run.id, "running", [], footage.newest)

    for segments, used in Rounds(step, footage.segments, [signed, signature(holdout) if holdout else None]).choices():
        ingest, lineage = Ingest(step.store, data), run.parent.lineage.thumbnails if run.parent else []
        trained_on = KnownFrames(b"" if data.transductive else b"".join(map(step.store.blob, lineage)))
        held = ingest.holdout(holdout, run.classes, trained_on) if holdout else None
        chosen = replace(footage.listing, entries=choose_segments(segments, data))
        if new := ingest.footage(chosen, distinct=task == "detect", used=used):
            run.snapshots = Snapshots(source=ingest.source(source, signed), footage=new, holdout=held)
            run.skipped = ingest.skipped
            if request.camera and task == "detect" and (not holdout or run.basis.snapshots):
                _reserve(step, run.snapshots)
            _replay(step, run.snapshots, ingest)
            return


def _reserve(step: Step, snapshots: Snapshots) -> None:
    if parts := split_reserved(Snapshot(step.store, snapshots.footage)):
        snapshots.footage, snapshots.reserved = parts
    names = (step.run.basis.snapshots.get(kind) for kind in ("reserved", "reserved_before"))
    if found := [one for name in names if (one := remains_of(step.store, name))]:
        older = Snapshot(step.store, found[0].subset([], *found))
        new = Snapshot(step.store, snapshots.reserved or snapshots.footage)
        chosen = replayed(older, new, _RESERVED_BEFORE)
        snapshots.reserved_before = older.subset(chosen) if chosen else None


def _replay(step: Step, snapshots: Snapshots, ingest: Ingest) -> None:
    older, data = remains_of(step.store, step.run.basis.snapshots.get("footage")), step.config.data
    if older and (allowed := ingest.outside_holdout(older)):
        older, new = Snapshot(step.store, older.subset(allowed)), Snapshot(step.store, snapshots.footage)
        chosen = replayed(older, new, round(data.replay * data.frames))
        snapshots.footage, step.run.replayed = older.subset(chosen, new), len(chosen)


def _check_gate_and_labeller(step: Step) -> None:
    """What would fail after training is refused now."""
    config, snapshots = step.config, earlier(step.run.snapshots)
    labels = config.active_labeller or snapshots.reserved
    for name in labels and config.labeller.model, config.gate.baseline:
        if name:
            find_outside(name, step.store)
    if snapshots.holdout:
        frames = Snapshot(step.store, snapshots.holdout).frames
        if all(box.crowd for frame in frames for box in outside(frame.boxes, frame, step.config.ignore)):
            raise InputError("The holdout has no box outside the ignore zones, so nothing could be measured.")
    elif step.config.gate.baseline:
        raise InputError("A baseline can only be compared on a holdout; give one with --holdout.")


def _check_task(step: Step) -> None:
    camera, task = step.run.request.camera, step.config.model.task
    served = Camera(step.store, camera).served()
    if served and (its_task := served.lineage.task) != task:
        raise InputError(f"The camera {camera!r} is served a model to {its_task}; give one to {task} another name.")
