"""The entry point of one rank of the TorchX job."""

import sys
from pathlib import Path

import torch
import torch.distributed as dist
from torch.distributed.elastic.multiprocessing.errors import record

from relens.store.folder import Store
from relens.training.job import Job
from relens.training.rank import train
from relens_components.processes import die_with_parent


@record
def main(location: str, job: str, rank: int, ranks: int, rendezvous: Path) -> None:
    store = Store(location)
    if torch.cuda.is_available():
        torch.cuda.set_device(rank)
    if ranks > 1:
        backend = "nccl" if torch.cuda.is_available() else "gloo"
        dist.init_process_group(backend, init_method=f"file://{rendezvous}", rank=rank, world_size=ranks)
    train(store, Job.model_validate_json(store.blob(job)), rank, ranks)
    if ranks > 1:
        dist.destroy_process_group()


if __name__ == "__main__":
    location, job, rank, ranks, rendezvous, launcher = sys.argv[1:]
    die_with_parent(int(launcher))
    main(location, job, int(rank), int(ranks), Path(rendezvous))
