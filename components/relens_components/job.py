"""Training as a TorchX job: its description, and running it on this machine."""

import json
import logging
import os
import sys
import tempfile
import time
from pathlib import Path

from torchx import specs
from torchx.runner import get_runner

from relens.config import gpu_count
from relens.errors import InputError, RelensError
from relens.store.folder import Store
from relens.training.job import Job
from relens_components.processes import ALLOCATOR

_LOOPBACK = "lo0" if sys.platform == "darwin" else "lo"
_ROLE = "rank"


def training_app(store: str, job: str, processes: int, rendezvous: Path) -> specs.AppDef:
    """One replica for each DDP rank.

    The ranks meet through a file, because torchrun's rendezvous would listen on every network interface.
    """
    environment = ALLOCATOR | {"GLOO_SOCKET_IFNAME": _LOOPBACK, "NCCL_SOCKET_IFNAME": _LOOPBACK}
    if processes > 1:
        environment["OMP_NUM_THREADS"] = str(max(1, (os.cpu_count() or 1) // processes))
    # TorchX expands ${...} in arguments, so the user's paths have their dollars doubled.
    arguments = [store.replace("$", "$$"), job, specs.macros.replica_id, str(processes), str(rendezvous)]
    role = specs.Role(
        name=_ROLE,
        image="",
        entrypoint=sys.executable,
        args=["-P", "-m", "relens_components.worker", *arguments, str(os.getpid())],
        env=environment,
        num_replicas=processes,
    )
    return specs.AppDef("relens-train", roles=[role])


def launch(store: Store, job: Job) -> None:
    """Run the job through TorchX's local scheduler, and raise the first error of any rank."""
    gpus = gpu_count()
    processes = job.schedule.processes or max(1, min(gpus, *job.schedule.crops()))
    if processes > gpus > 0:
        raise InputError(f"The config asks for {processes} training processes, but there are {gpus} GPUs.")
    with tempfile.TemporaryDirectory(prefix="relens-job-") as folder, get_runner() as runner:
        name = store.put_blob(job.model_dump_json().encode())
        app = training_app(str(store.root), name, processes, Path(folder, "rendezvous"))
        handle = runner.run(app, "local_cwd", cfg={"log_dir": folder})
        # TorchX calls a job running while any rank is alive, and the others may wait for a failed one for ever.
        while (status := runner.status(handle)) and not status.is_terminal() and not _error(status):
            time.sleep(0.1)
        runner.cancel(handle)
        for log in sorted(Path(folder).rglob("stderr.log")):
            logging.getLogger("relens").info("%s", log.read_text(errors="replace"))
    if status is None or status.state != specs.AppState.SUCCEEDED:
        kind, _, message = ((status and _error(status)) or "").partition(": ")
        if kind in (InputError.__name__, RelensError.__name__):
            raise (InputError if kind == InputError.__name__ else RelensError)(message)
        raise RelensError(
            f"Training failed: {kind}: {message}" if kind else "Training was killed; it may have run out of memory."
        )


def _error(status: specs.AppStatus) -> str | None:
    try:
        return json.loads(status.structured_error_msg)["message"]["message"]
    except ValueError:  # There is no error, or its file is still being written.
        return None
