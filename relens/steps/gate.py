"""Judge the candidate, and promote it if the verdict still holds."""

from relens.data.overlap import THUMBNAIL_SOURCE, KnownFrames
from relens.data.snapshot import Snapshot
from relens.errors import RefusedError
from relens.evaluation.gate import judge
from relens.steps.rounds import record_used
from relens.steps.step import Step, earlier
from relens.store.registry import Camera, Lineage, PinnedError, Version
from relens.store.status import record_status


def gate_candidate(store: str, run_id: str) -> bool:
    """Keep the candidate as a version with its verdict, and say whether to promote it."""
    with Step("gate", store, run_id) as step:
        run, camera, contest = step.run, Camera(step.store, step.run.request.camera), earlier(step.run.contest)
        run.verdict = verdict = judge(contest, step.config.gate)
        if step.config.data.transductive:
            verdict.reasons.append("Training saw the holdout's images, without their labels (data.transductive).")
        version = Version(
            checksum=verdict.candidate,
            float_checksum=run.candidate_onnx if verdict.candidate != run.candidate_onnx else None,
            weights=contest.candidate.weights,
            lineage=_lineage(step),
        )
        run.version, run.reasons = camera.register(version).number, verdict.reasons
        camera.record_verdict(run.version, run.id, verdict)
        if verdict.outcome != "passed":
            run.state = verdict.outcome
        elif not step.config.promote:
            run.state = "held"
        return run.state == "running"


def promote_candidate(store: str, run_id: str) -> None:
    """The registry reads the stored verdict itself, so reaching this step proves nothing."""
    with Step("promote", store, run_id) as step:
        run = step.run
        try:
            Camera(step.store, run.request.camera).promote(earlier(run.version))
            run.state = "promoted"
            record_used(step.store, run)  # At once, or a run killed here would be trained again from its own result.
            record_status(step.store, run.request.camera, run.id, run.state, run.reasons)
        except PinnedError as error:
            run.state, run.reasons = "held", [str(error), *run.reasons]
        except RefusedError as error:
            run.state, run.reasons = "refused", [str(error)]


def _lineage(step: Step) -> Lineage:
    run, snapshots, known = step.run, earlier(step.run.snapshots), KnownFrames()
    footage, parent = Snapshot(step.store, snapshots.footage), run.parent if run.adapted else None
    for index in range(len(footage)):
        known.add(footage.picture(index, THUMBNAIL_SOURCE).image)
    return Lineage(
        run=run.id,
        task=step.config.model.task,
        method=step.config.method,
        code_version=run.code_version,
        config=step.config.model_dump(mode="json"),
        classes=run.classes,
        source_weights=earlier(run.source_model).weights,
        parent=parent.number if parent else None,
        snapshots=snapshots.model_dump(),
        thumbnails=[*(parent.lineage.thumbnails if parent else []), step.store.put_blob(bytes(known.thumbnails))],
    )
