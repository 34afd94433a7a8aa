"""Sums over all the processes of a DDP job."""

import torch.distributed as dist
from torch import Tensor


def sum_over_ranks(local: Tensor) -> Tensor:
    """The sum of `local` over all ranks, for a loss that every rank then computes alike.

    DDP averages gradients, so each rank's share is scaled by their number. The result is one process's gradient on
    the whole batch.
    """
    if not dist.is_initialized():
        return local
    total = local.detach().clone()
    dist.all_reduce(total)
    return total + (local - local.detach()) * dist.get_world_size()
