"""Checks of what a run needs, each with how to mend it."""

import importlib.util
import shutil
import uuid
from collections.abc import Callable

from pydantic import BaseModel

from relens.config import Config, gpu_count
from relens.errors import InputError, NotFoundError, RelensError
from relens.store.backend import is_remote
from relens.store.store import Store, open_backend
from relens.weights import hub_file, weights_key
from relens_pipeline.parameters import require_pipeline_extra


class Check(BaseModel):
    name: str
    ok: bool
    found: str
    mend: str | None = None


def doctor(store: str, config: Config, kfp_host: str | None = None) -> list[Check]:
    checks: dict[str, tuple[Callable[[], str], str]] = {
        "store": (
            lambda: _store(store),
            "Check AWS_ENDPOINT_URL, the two AWS keys and the bucket's policy."
            if is_remote(store)
            else "Name a folder that you can write to with --store.",
        ),
        "KFP host": (
            lambda: _host(kfp_host, store, config),
            "Give the address of the pipelines API, as after kubectl port-forward svc/ml-pipeline-ui 8888:80.",
        ),
        "weights": (
            lambda: _weights(store, config),
            "Run relens adapt once, with this store, on a machine that reaches huggingface.co.",
        ),
        "GPU": (lambda: _gpu(config, kfp_host), "Install a build of torch for the CUDA version that nvidia-smi shows."),
    }
    results = []
    for name, (check, mend) in checks.items():
        try:
            results.append(Check(name=name, ok=True, found=check()))
        except RelensError as error:
            results.append(Check(name=name, ok=False, found=str(error), mend=mend))
    return results


def _store(location: str) -> str:
    backend, key = open_backend(location), f"partial/{uuid.uuid4().hex}"
    try:
        backend.write(key, b"first")
        if not backend.honours_conditions(key):
            raise RelensError(f"{location} ignores conditional writes, so two runs could promote at once.")
    finally:
        backend.delete(key)
    try:
        return f"{Store(location).location} is a store, and can be written to."
    except NotFoundError:
        return f"{backend.location} can be written to, and the first run will make a store there."


def _host(url: str | None, store: str, config: Config) -> str:
    if not url:
        return "None was given, so runs stay on this machine."
    require_pipeline_extra()
    from relens_pipeline.cluster.host import Host
    from relens_pipeline.cluster.schedules import list_schedules
    from relens_pipeline.cluster.submit import check_store

    schedules = list_schedules(Host(url, config.cluster))
    check_store(store)
    return f"{url} answers, and has {len(schedules)} of relens's schedules."


def _weights(location: str, config: Config) -> str:
    require_pipeline_extra()
    from relens.outside import located

    found = []
    for name in filter(None, [config.model.pretrained_backbone, config.labeller.model]):
        if is_remote(name) or located(name).startswith("/"):
            found.append(f"{name} is your own")
        elif _is_kept(location, name):
            found.append(f"{name} is in the store")
        else:
            hub_file(name)
            found.append(f"{name} is in this machine's cache")
    return f"{'; '.join(found) or 'None is needed'}."


def _is_kept(location: str, name: str) -> bool:
    try:
        return Store(location).exists(weights_key(name))
    except RelensError:
        return False


def _gpu(config: Config, kfp_host: str | None) -> str:
    if kfp_host:
        return f"Training will ask the cluster for {config.cluster.gpus} on each node (cluster.gpus)."
    if count := gpu_count():
        return f"PyTorch sees {count}{'' if importlib.util.find_spec('triton') else ', but Triton is not installed'}."
    if shutil.which("nvidia-smi"):
        raise InputError("There is an NVIDIA driver, but PyTorch sees no GPU.")
    return "There is none, so runs take the cpu preset."
