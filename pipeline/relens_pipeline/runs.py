"""Starting runs from Python. The commands of the same names are a few lines over these."""

import contextlib
from collections.abc import Iterator, Sequence

from relens.config import Config
from relens.errors import LostTrackError, RelensError
from relens.failures import Failure
from relens.steps.finish import finish_run
from relens.steps.ingest import start_run
from relens.steps.outcome import Outcome, outcome_of
from relens.steps.run import Run, Transferability, load_run, new_run_id, run_key
from relens.steps.score import score_transferability
from relens.steps.train import train_source_model
from relens.store import DEFAULT_STORE
from relens.store.registry import check_camera_name
from relens.store.store import Store
from relens_pipeline.local import run_locally
from relens_pipeline.parameters import Location, parameters_of, request_of


def adapt(
    camera: str,
    source: Location,
    footage: Location | Sequence[Location],
    holdout: Location | None = None,
    config: Config | None = None,
    store: Location = DEFAULT_STORE,
    kfp_host: str | None = None,
) -> Outcome:
    """Run the whole pipeline, here or on the cluster. A refusal by the gate is an outcome, not an error."""
    run_id = new_run_id()
    with recorded(str(store), run_id, check_camera_name(camera)):
        request = request_of(camera, source, footage, holdout, config, bool(kfp_host))
        if not kfp_host:
            opened = Store(store, create=True)
            failure = run_locally(parameters_of(opened, request, run_id), opened, f"runs/{run_id}/pipeline.log")
        else:
            from relens_pipeline.cluster import host, submit

            submit.check_store(str(store))
            connected, opened = host.Host(kfp_host, request.config.cluster), Store(store, create=True)
            failure = submit.run_on_cluster(connected, opened, request, run_id)
            if failure and (run := opened.get(run_key(run_id), Run)) and run.failure and run.failure.final:
                failure = run.failure
            elif failure and run and run.failure:
                failure.message = f"{run.failure.message} {failure.message}"
        if failure:
            raise failure.error()
    return outcome_of(opened, load_run(opened, run_id))


def score(
    source: Location,
    footage: Location | Sequence[Location],
    config: Config | None = None,
    store: Location = DEFAULT_STORE,
) -> Transferability:
    """τ for this footage. It needs the source model, which is trained and kept if the store lacks it."""
    request, run_id = request_of("", source, footage, None, config), new_run_id()
    from relens_components.job import launch

    with recorded(str(store), run_id, ""):
        start_run(str(store), request, run_id)
        train_source_model(str(store), run_id, launch)
        result = score_transferability(str(store), run_id)
    finish_run(str(store), run_id, "", succeeded=True)
    return result


@contextlib.contextmanager
def recorded(store: str, run_id: str, camera: str) -> Iterator[None]:
    """If the body fails, the store learns of it, even where the pipeline's last step never ran."""
    try:
        yield
    except BaseException as error:
        with contextlib.suppress(RelensError):
            if not isinstance(error, LostTrackError):
                finish_run(Store(store).location, run_id, camera, False, Failure.of(error, "The run"))
        raise
