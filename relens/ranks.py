"""Sums over all the processes of a DDP job."""

import torch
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


def ratio_over_ranks(total: Tensor, weight: Tensor, least: float = 1e-6) -> Tensor:
    """The sum of `total` over all ranks, divided by the sum of the scalar `weight` or else by `least`."""
    sums = sum_over_ranks(torch.cat([total.flatten(), weight.to(total.dtype)[None]]))
    return sums[:-1].view(total.shape) / sums[-1].clamp(min=least)
