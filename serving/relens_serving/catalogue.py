"""The models that the server has loaded."""

import functools
import threading

from relens.errors import InputError, NotFoundError
from relens.inference.bundle import Task
from relens.inference.runtime import ExportedModel
from relens.store.folder import Store
from relens.store.registry import Camera

MAX_LOADED = 16


class Catalogue:
    """Looks up the served version for each request, so a promotion or a rollback applies at once."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._load = functools.lru_cache(MAX_LOADED)(lambda checksum: ExportedModel(store.blob(checksum)))
        self._loading = threading.Lock()

    def model(self, name: str, number: int | None, task: Task) -> tuple[int, ExportedModel]:
        """A camera's served version, or an earlier one that was served, with its number."""
        camera = Camera(self._store, name)
        version = camera.version(number)
        if number is not None and all(change.version != number for change in camera.service().history):
            raise NotFoundError(f"Version {number} of the camera {name!r} has never been promoted.")
        with self._loading:
            model = self._load(version.checksum)
        if model.card.task != task:
            raise InputError(f"The camera {name!r} cannot {task}; post to /v1/cameras/{name}/{model.card.task}.")
        return version.number, model
