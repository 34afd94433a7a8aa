"""A job's state in the store, from which it resumes. The job's name covers all its inputs, so the state fits."""

import time

import safetensors.torch
from torch import Tensor

from relens.errors import StoreError
from relens.progress import note
from relens.store.store import Store
from relens.training.job import Job


class Checkpoints:
    def __init__(self, store: Store, job: Job) -> None:
        self._store, self._key = store, f"cache/checkpoints/{job.name}.safetensors"
        self._seconds, self._saved = job.config.checkpoint_seconds, time.monotonic()

    def load(self) -> dict[str, Tensor] | None:
        data = self._store.read(self._key)
        return safetensors.torch.load(data) if data else None

    @property
    def due(self) -> bool:
        return time.monotonic() - self._saved > self._seconds

    def save(self, state: dict[str, Tensor]) -> None:
        """A store that is away for a while does not stop training, and a state that has diverged is not kept."""
        tensors = {name: value.cpu().contiguous() for name, value in state.items()}
        try:
            if all(value.isfinite().all() for value in tensors.values()):
                self._store.write(self._key, safetensors.torch.save(tensors))
        except StoreError as error:
            note(f"Training goes on without a checkpoint. {error}")
        self._saved = time.monotonic()

    def remove(self) -> None:
        self._store.delete(self._key)
