"""The entry point of one node of the TorchX job."""

import contextlib
import os
import signal
import sys
import tempfile
import threading

import torch
import torch.distributed as dist
import torch.multiprocessing

from relens.errors import StoreError
from relens.inference.engines import cores
from relens.store.leases import wait_for_release
from relens.store.store import Store
from relens.training.job import Job
from relens.training.rank import train
from relens_components.processes import die_with_parent, reporting

PORT = 29500
_LAUNCHER_SILENCE = 120  # Seconds.


def run_rank(local: int, location: str, job: Job, node: int, nodes: int, per_node: int, meeting: str) -> None:
    with reporting("Training"):
        rank, ranks = node * per_node + local, nodes * per_node
        one_machine = job.config.cluster.scheduler == "local"
        if torch.cuda.is_available():
            torch.cuda.set_device(rank if one_machine else local)
        if ranks > 1:
            torch.set_num_threads(max(1, cores() // ranks if one_machine else job.config.cluster.cpus // per_node))
            backend = "nccl" if torch.cuda.is_available() else "gloo"
            dist.init_process_group(backend, init_method=meeting, rank=rank, world_size=ranks)
        train(Store(location, holder=job.run), job, rank, ranks)
        if ranks > 1:
            dist.destroy_process_group()


def die_with_lease(store: Store, name: str) -> None:
    """End this node when its launcher, on another machine, no longer holds the job's lease."""

    def watch() -> None:
        while True:
            with contextlib.suppress(StoreError):
                wait_for_release(store.backend, name, _LAUNCHER_SILENCE)
                os.kill(os.getpid(), signal.SIGTERM)
                return

    threading.Thread(target=watch, daemon=True).start()


def main(location: str, blob: str, node: str, nodes: str, per_node: str, meeting: str, launcher: str) -> None:
    with reporting("Training"), tempfile.TemporaryDirectory() as folder:
        store = Store(location)
        job = Job.model_validate_json(store.blob(blob))
        if launcher == "lease":
            die_with_lease(store, job.name)
            meeting = f"file://{folder}/rendezvous" if nodes == "1" else f"tcp://{os.environ[meeting]}:{PORT}"
        else:
            die_with_parent(int(launcher))
        arguments = location, job, int(node), int(nodes), int(per_node), meeting
        if per_node == "1":
            run_rank(0, *arguments)
        else:
            torch.multiprocessing.spawn(run_rank, arguments, int(per_node))


if __name__ == "__main__":
    main(*sys.argv[1:])
