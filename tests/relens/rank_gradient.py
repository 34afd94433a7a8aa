"""Save one rank's first gradient, in fp32 and with the norms' statistics frozen, and its last weights."""

import os
import sys
from pathlib import Path

import torch
import torch.distributed as dist

from relens.store.store import Store
from relens.training.job import Job
from relens.training.loop import Trainer
from relens.training.rank import prepare

store, job, folder, rank, ranks = *sys.argv[1:4], int(sys.argv[4]), int(sys.argv[5])
torch.set_num_threads(1)
method, batches = prepare(Store(store), Job.model_validate_json(job), rank, ranks)
method.eval()
objective = method
if ranks > 1:
    os.environ["GLOO_SOCKET_IFNAME"] = "lo0" if sys.platform == "darwin" else "lo"
    dist.init_process_group("gloo", init_method=f"file://{folder}/rendezvous", rank=rank, world_size=ranks)
    objective = torch.nn.parallel.DistributedDataParallel(method)
sum(objective(batches[0]).values()).backward()
gradient = torch.cat([weight.grad.flatten() for weight in method.parameters() if weight.requires_grad])
torch.save(gradient, Path(folder, f"{rank}-{ranks}"))
if ranks > 1:
    method, batches = prepare(Store(store), Job.model_validate_json(job), rank, ranks)
    list(Trainer(method, method.config.train, torch.device("cpu")).run(batches))
    torch.save(torch.cat([weight.flatten() for weight in method.parameters()]), Path(folder, f"weights-{rank}"))
    dist.destroy_process_group()
