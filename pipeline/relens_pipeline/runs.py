"""Starting runs from Python. The commands of the same names are a few lines over these."""

import importlib.util
from collections.abc import Sequence
from pathlib import Path

from relens.config import Config, load_config
from relens.data.class_folders import list_class_folders
from relens.data.files import existing
from relens.errors import InputError, RelensError
from relens.inference.bundle import Task
from relens.outside import located
from relens.steps.ingest import start_run
from relens.steps.outcome import Outcome, outcome_of
from relens.steps.run import Request, Transferability, load_run, new_run_id
from relens.steps.score import score_transferability
from relens.steps.train import train_source_model
from relens.store import DEFAULT_STORE
from relens.store.folder import Store
from relens.store.registry import check_camera_name
from relens_pipeline.local import run_locally

Location = str | Path


def adapt(
    camera: str,
    source: Location,
    footage: Location | Sequence[Location],
    holdout: Location | None = None,
    config: Config | None = None,
    store: Location = DEFAULT_STORE,
) -> Outcome:
    """Run the whole pipeline on this machine. A refusal by the gate is an outcome, not an error."""
    request = _request(check_camera_name(camera), source, footage, holdout, config)
    opened, run_id = Store(store, create=True), new_run_id()
    parameters = request.model_dump() | {
        "holdout": request.holdout or "",
        "config": request.config.model_dump_json(),  # Inside a dict, KFP would turn integers into floats.
        "store": str(opened.root),
        "run": run_id,
    }
    log = opened.path(f"runs/{run_id}/pipeline.log")
    if run_locally(parameters, log):
        return outcome_of(opened, load_run(opened, run_id))
    try:
        failure = load_run(opened, run_id).failure
    except RelensError:
        failure = None
    if failure and failure.bad_input:
        raise InputError(failure.message)
    raise RelensError(f"{failure.message if failure else 'The pipeline stopped.'} The log is {log}")


def score(
    source: Location,
    footage: Location | Sequence[Location],
    config: Config | None = None,
    store: Location = DEFAULT_STORE,
) -> Transferability:
    """τ for this footage. It needs the source model, which is trained and kept if the store lacks it."""
    request = _request("", source, footage, None, config)
    from relens_components.job import launch

    run_id = start_run(str(store), request)
    train_source_model(str(store), run_id, launch)
    return score_transferability(str(store), run_id)


def task_of(source: Location) -> Task:
    """What a model learns from this source, for `load_config`."""
    return "classify" if list_class_folders(existing(source)) else "detect"


def require_pipeline_extra() -> None:
    for module in "torch", "timm", "transformers", "kfp", "torchx":
        if not importlib.util.find_spec(module):
            raise InputError(f"This needs {module}; install relens with its extra, as in pip install '.[pipeline]'.")


def _request(
    camera: str,
    source: Location,
    footage: Location | Sequence[Location],
    holdout: Location | None,
    config: Config | None,
) -> Request:
    require_pipeline_extra()
    paths = [footage] if isinstance(footage, str | Path) else footage
    if not paths:
        raise InputError("No footage was given.")
    values = (config or load_config(task=task_of(source))).model_dump()
    for section, key in ("labeller", "model"), ("gate", "baseline"):  # The steps run in another folder.
        values[section][key] = values[section][key] and located(values[section][key])
    return Request(
        camera=camera,
        source=str(existing(source)),
        footage=[str(existing(path)) for path in paths],
        holdout=None if holdout is None else str(existing(holdout)),
        config=Config.model_validate(values),
    )
