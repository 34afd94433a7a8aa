"""Starting a run on the cluster, and following it to its end."""

import contextlib
import time
from typing import Any

from relens.errors import InputError, LostTrackError, RelensError, StoreError
from relens.failures import Failure
from relens.progress import note
from relens.steps.run import Request, Run, run_key
from relens.store.backend import is_remote
from relens.store.store import Store
from relens_pipeline.cluster.host import Host, UnreachableError
from relens_pipeline.cluster.uploads import on_the_cluster
from relens_pipeline.parameters import parameters_of

POLL_SECONDS = 3.0
_MOST_MISSES = 100
_ENDED = {"SUCCEEDED", "FAILED", "CANCELED", "SKIPPED"}


def check_store(store: str) -> None:
    if not is_remote(store):
        raise InputError(f"A cluster cannot see the folder {store}; name a store such as --store s3://bucket/relens.")


def run_on_cluster(host: Host, store: Store, request: Request, run_id: str) -> Failure | None:
    """Why the run failed, if it did. If this call is interrupted, the run is cancelled."""
    parameters = parameters_of(store, on_the_cluster(store, request), run_id)
    pipeline, experiment, account = host.pipeline(), host.experiment(), host.cluster.service_account
    with host.calling():
        name = f"{request.camera} {run_id}"
        started = host.client.run_pipeline(experiment, name, params=parameters, service_account=account, **pipeline)
    link = f"{host.url}/#/runs/details/{started.run_id}"
    note(f"Started {link}")
    try:
        ended = _follow(host, started.run_id, store, run_id)
    except (KeyboardInterrupt, SystemExit):
        with contextlib.suppress(RelensError), host.calling():
            host.client.terminate_run(started.run_id)
            note("Cancelled the run.")
        raise
    if ended.state == "SUCCEEDED":
        return None
    cause = f": {ended.error.message}" if ended.error and ended.error.message else ""
    return Failure(message=f"KFP reports the run as {ended.state.lower()}{cause}; see {link}")


def _follow(host: Host, kfp_id: str, store: Store, run_id: str) -> Any:
    told, misses = set(), 0
    while True:
        with contextlib.suppress(StoreError):
            for step in run.steps if (run := store.get(run_key(run_id), Run)) else ():
                if step not in told:
                    note(f"Step: {step}")
                    told.add(step)
        try:
            with host.calling():
                state, misses = host.client.get_run(kfp_id), 0
            if state.state in _ENDED:
                return state
        except UnreachableError as error:
            if (misses := misses + 1) > _MOST_MISSES:
                raise LostTrackError(f"{error} The run goes on; relens status will show how it ends.") from None
        time.sleep(POLL_SECONDS)
