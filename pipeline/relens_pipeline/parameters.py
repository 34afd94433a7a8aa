"""From what a user gives to a request, and from a request to the pipeline's parameters."""

import contextlib
import importlib.util
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from relens.config import Config, load_config
from relens.data.formats import class_folders
from relens.data.formats.data_set import DataSet
from relens.data.volumes import absolute, locate
from relens.errors import InputError, RelensError
from relens.inference.bundle import Task
from relens.outside import located
from relens.steps.run import Request
from relens.store.store import Store

Location = str | Path


def request_of(
    camera: str,
    source: Location,
    footage: Location | Sequence[Location],
    holdout: Location | None,
    config: Config | None,
    on_cluster: bool = False,
) -> Request:
    require_pipeline_extra()
    paths = [footage] if isinstance(footage, str | Path) else footage
    if not paths:
        raise InputError("No footage was given.")
    values = (config or load_config(task=task_of(source), on_cluster=on_cluster)).model_dump()
    for section, key in ("labeller", "model"), ("gate", "baseline"):  # The steps run in another folder.
        values[section][key] = values[section][key] and located(values[section][key])
    return Request(
        camera=camera,
        source=absolute(source),
        footage=list(map(absolute, paths)),
        holdout=None if holdout is None else absolute(holdout),
        config=Config.model_validate(values),
    )


def parameters_of(store: Store, request: Request, run_id: str = "") -> dict[str, Any]:
    return request.model_dump() | {
        "holdout": request.holdout or "",
        "config": request.config.model_dump_json(),  # Inside a dict, KFP would turn integers into floats.
        "store": store.location,
        "run": run_id,
    }


def task_of(source: Location) -> Task:
    """What a model learns from this source, for `load_config`."""
    with contextlib.suppress(RelensError):  # The run says what is wrong with it, and records that.
        return "classify" if class_folders.read(DataSet(*locate(source))) else "detect"
    return "detect"


def require_pipeline_extra() -> None:
    for module in "torch", "timm", "transformers", "kfp", "torchx":
        if not importlib.util.find_spec(module):
            raise InputError(f"This needs {module}; install relens with its extra, as in pip install '.[pipeline]'.")
