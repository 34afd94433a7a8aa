"""Running the TorchX app to its end, and passing on its log and its error."""

import contextlib
import logging
import tempfile
import time
from pathlib import Path

from torchx import specs
from torchx.runner import Runner, get_runner

from relens.errors import RelensError
from relens.failures import Failure
from relens.store.store import Store
from relens.training.job import Job
from relens_components.app import ROLE, training_app

_POLL_SECONDS = {"local": 0.2, "kubernetes": 3, "slurm": 10}
_MOST_MISSES = 20  # Polls in a row that the scheduler may leave unanswered.


def launch(store: Store, job: Job) -> None:
    """Raises the first error of any rank. However this call ends, the job does too."""
    cluster, blob = job.config.cluster, store.put_blob(job.model_dump_json().encode())
    shared = Path.home() if cluster.scheduler == "slurm" else None  # Slurm's nodes write their logs themselves.
    with tempfile.TemporaryDirectory(prefix=".relens-job-", dir=shared) as folder, get_runner() as runner:
        app, scheduler, options = training_app(store.location, job, blob, Path(folder))
        try:
            handle = runner.run(app, scheduler, cfg=options)
        except Exception as error:  # Each scheduler has errors of its own.
            raise RelensError(f"The {cluster.scheduler} scheduler did not take the job: {error}") from None
        try:
            state, failure = _follow(runner, handle, cluster.nodes, _POLL_SECONDS[cluster.scheduler])
        finally:
            runner.delete(handle)
    if failure:
        raise failure.error()
    if state != specs.AppState.SUCCEEDED:
        raise RelensError("Training was killed or cancelled; it may have run out of memory.")


def _follow(runner: Runner, handle: str, nodes: int, seconds: float) -> tuple[specs.AppState | None, Failure | None]:
    shown, misses = [0] * nodes, 0
    while True:
        time.sleep(seconds)
        try:
            status, misses = runner.status(handle), 0
        except Exception:
            if (misses := misses + 1) > _MOST_MISSES:
                raise
            continue
        failures = []
        for node in range(nodes):
            with contextlib.suppress(Exception):  # A node that has not started has no log.
                lines = [line for line in runner.log_lines(handle, ROLE, node) if line.endswith("\n")]
                for line in lines[shown[node] :]:
                    logging.getLogger("relens").info("node %d: %s", node, line.rstrip())
                shown[node] = len(lines)
                failures += Failure.all_in("".join(lines))
        # A job counts as running while any node is alive, and the others may wait for a failed one for ever.
        if failures or not status or status.is_terminal():
            return status.state if status else None, max(failures, key=lambda one: one.final, default=None)
