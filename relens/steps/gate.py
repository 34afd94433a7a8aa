"""Judge the candidate, and promote it if the verdict still holds."""

from relens.errors import RefusedError
from relens.evaluation.gate import judge
from relens.steps.step import Step, earlier
from relens.store.registry import Camera


def gate_candidate(store: str, run_id: str) -> bool:
    """Keep the candidate as a version with its verdict, and say whether it passed."""
    with Step("gate", store, run_id) as step:
        run, camera = step.run, Camera(step.store, step.run.request.camera)
        run.verdict = judge(earlier(run.contest), step.config.gate)
        if step.config.data.transductive:
            run.verdict.reasons.append("Training saw the holdout's images, without their labels (data.transductive).")
        weights = earlier(run.contest).candidate.weights
        run.version = camera.register(run.verdict.candidate, weights, run.id, step.config.method).number
        if reserved := run.reference or earlier(run.snapshots).reserved:
            camera.record_reserved(reserved)
        camera.record_verdict(run.version, run.id, run.verdict)
        return run.verdict.outcome == "passed"


def promote_candidate(store: str, run_id: str) -> None:
    """The registry reads the stored verdict itself, so reaching this step proves nothing."""
    with Step("promote", store, run_id) as step:
        run = step.run
        try:
            Camera(step.store, run.request.camera).promote(earlier(run.version))
            run.promoted = True
        except RefusedError as error:
            run.verdict = earlier(run.verdict).model_copy(update={"outcome": "refused", "reasons": [str(error)]})
