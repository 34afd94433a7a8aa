"""Record how a run ended. This step runs whatever became of the others."""

from relens.failures import STOPPED, Failure
from relens.steps.rounds import record_used
from relens.steps.run import Run, run_key
from relens.store.status import record_status
from relens.store.store import Store


def finish_run(store: str, run_id: str, camera: str, succeeded: bool, failure: Failure | None = None) -> None:
    """`failure` is the cause, if the run could not record its own."""
    opened = Store(store, create=True, holder=run_id)
    run = opened.get(run_key(run_id), Run)
    if not run:
        if camera:
            record_status(opened, camera, run_id, "failed", [failure.message if failure else STOPPED])
        return
    if run.state == "failed" or (run.state == "running" and not succeeded):
        own = run.failure if run.failure and run.failure.message != STOPPED else None
        run.failure = own or failure or Failure(message=STOPPED)
        run.state, run.reasons = "failed", [run.failure.message]
    elif camera:
        if not run.snapshots:
            run.state, run.reasons = "nothing new", ["There is nothing new: no footage has come since the last run."]
        record_used(opened, run)
    run.ended = True
    run.save(opened)
    if camera:
        record_status(opened, camera, run_id, run.state, run.reasons)
