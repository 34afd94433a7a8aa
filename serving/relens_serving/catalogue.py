"""The models that the server has loaded."""

import functools
import threading

from relens.errors import NotFoundError
from relens.inference.runtime import Detector
from relens.store.folder import Store
from relens.store.registry import Camera

MAX_LOADED = 16


class Catalogue:
    """Looks up the served version for each request, so a promotion or a rollback applies at once."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._load = functools.lru_cache(MAX_LOADED)(lambda checksum: Detector(store.blob(checksum)))
        self._loading = threading.Lock()

    def detector(self, name: str, number: int | None) -> tuple[int, Detector]:
        """A camera's served version, or an earlier one that was served, with its number."""
        camera = Camera(self._store, name)
        version = camera.version(number)
        if number is not None and all(change.version != number for change in camera.service().history):
            raise NotFoundError(f"Version {number} of the camera {name!r} has never been promoted.")
        with self._loading:
            return version.number, self._load(version.checksum)
