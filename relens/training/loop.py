"""The training loop. It knows no method by name."""

import functools
import itertools
import math
import os
from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import Any

import torch
import torch.distributed as dist
from torch import Tensor, nn
from torch.utils.data import DataLoader

from relens.config import Schedule
from relens.errors import DivergedError
from relens.hardware import has_only_avx2, mixed_precision, placed
from relens.methods.method import LABELS, Method
from relens.models.winograd import use_winograd
from relens.training.batches import Batch, Batches

_OPTIMISERS: dict[str, Callable[..., torch.optim.Optimizer]] = {
    "adamw": functools.partial(torch.optim.AdamW, weight_decay=0.05, fused=True),
    "sgd": functools.partial(torch.optim.SGD, weight_decay=5e-4, momentum=0.9, foreach=True),
}
_MAX_GRADIENT_NORM = 10.0
_WARM_UP = 0.05  # The share of the steps over which the learning rate rises.
_TEACHER_MEMORY = 0.08  # The teacher averages about this share of the steps.
_STEPS_BETWEEN_CHECKS = 20


class Trainer:
    def __init__(self, method: Method, schedule: Schedule, device: torch.device) -> None:
        self._method, self._schedule, self._device = method, schedule, device
        self._objective: Callable[[Batch], dict[str, Tensor]] = placed(method, device)
        if has_only_avx2(device):
            use_winograd(method)
        if dist.is_initialized():
            self._objective = nn.parallel.DistributedDataParallel(
                method, broadcast_buffers=False, gradient_as_bucket_view=True
            )
        if schedule.compile:
            self._objective = torch.compile(self._objective, mode="reduce-overhead" if device.type == "cuda" else None)
        if device.type == "cuda":
            torch.backends.cudnn.benchmark = True  # Every step has the same shapes.
        self._weights = [weight for weight in method.parameters() if weight.requires_grad]
        backbone, groups = set(method.student.backbone.parameters()), []
        for in_backbone, decays in itertools.product([True, False], repeat=2):
            weights = [one for one in self._weights if (one in backbone, one.ndim > 1) == (in_backbone, decays)]
            rate = schedule.backbone_rate if in_backbone else 1
            groups.append({"params": weights, "rate": rate} | ({} if decays else {"weight_decay": 0.0}))
        self._optimiser = _OPTIMISERS[schedule.optimiser](groups)
        self._teacher, self._student = method.averaged_tensors()

    def state(self) -> dict[str, Tensor]:
        """All that the next step depends on. Batches depend on the step's number alone."""
        moments = self._optimiser.state_dict()["state"]
        return (
            {f"method/{name}": value for name, value in self._method.state_dict().items()}
            | {f"optimiser/{index}/{name}": value for index, one in moments.items() for name, value in one.items()}
            | {"random": torch.get_rng_state()}
        )

    def restore(self, state: dict[str, Tensor]) -> None:
        weights, moments = {}, defaultdict[int, dict[str, Tensor]](dict)
        for key, value in state.items():
            match key.split("/"):
                case ["method", name]:
                    weights[name] = value
                case ["optimiser", index, name]:
                    moments[int(index)][name] = value
        # The fused optimiser takes a weight and its moments to have one layout in memory, which a file does not keep.
        ordered = [weight for group in self._optimiser.param_groups for weight in group["params"]]
        for number, one in moments.items():
            one |= {name: torch.empty_like(ordered[number]).copy_(value) for name, value in one.items() if value.ndim}
        self._method.load_state_dict(weights)
        self._optimiser.load_state_dict(self._optimiser.state_dict() | {"state": moments})
        torch.set_rng_state(state["random"])

    def run(self, batches: Batches, start: int = 0) -> Iterator[dict[str, Tensor]]:
        """Take every step from `start`, and yield each one's losses."""
        numbers, options = range(start, len(batches)), loader_options(self._device)
        loader = DataLoader(batches, None, sampler=numbers, generator=torch.Generator(), **options)
        for number, batch in zip(numbers, loader, strict=True):
            losses = self.step(batch.to(self._device), number)
            if number % _STEPS_BETWEEN_CHECKS == 0 or number == len(batches) - 1:  # Looking makes a GPU wait.
                _check_finite(losses, number)
            yield losses

    def step(self, batch: Batch, number: int) -> dict[str, Tensor]:
        done = (number + 1) / self._schedule.steps
        drop_at = self._schedule.drop_at
        decay = 0.51 + 0.49 * math.cos(math.pi * done) if drop_at is None else 0.1 ** (done > drop_at)
        rate = self._schedule.learning_rate * min(1, done / _WARM_UP) * decay
        for group in self._optimiser.param_groups:
            group["lr"] = rate * group["rate"]
        self._optimiser.zero_grad()
        with mixed_precision(self._device):
            losses = self._objective(batch)
        torch.stack([loss for name, loss in losses.items() if name != LABELS]).sum().backward()
        nn.utils.clip_grad_norm_(self._weights, _MAX_GRADIENT_NORM, foreach=True)
        self._optimiser.step()
        memory = _TEACHER_MEMORY * self._schedule.steps
        torch._foreach_lerp_(self._teacher, self._student, 1 / max(1.0, memory))
        return {name: loss.detach() for name, loss in losses.items()}


def loader_options(device: torch.device) -> dict[str, Any]:
    if device.type != "cuda":
        return {}  # The cores are better spent on the model.
    workers = max(1, min(12, (os.cpu_count() or 1) // torch.cuda.device_count() - 1))
    return {"num_workers": workers, "pin_memory": True, "multiprocessing_context": "fork"}  # Forks share the labels.


def _check_finite(losses: dict[str, Tensor], number: int) -> None:
    for name, loss in losses.items():
        if not loss.isfinite():
            raise DivergedError(
                f"Training diverged by step {number + 1}: the {name} loss is {loss}; lower the learning rate."
            )
