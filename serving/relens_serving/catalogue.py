"""What each camera is served, and the models that are in memory. Requests read this, and never wait for the store."""

import contextlib
import logging
import threading
from collections import OrderedDict
from dataclasses import dataclass, field

from relens.errors import NotFoundError, RelensError
from relens.inference.engines import cores
from relens.inference.loading import file_for, load_version
from relens.inference.runtime import ExportedModel
from relens.store.registry import Camera, Version
from relens.store.store import Store, blob_key
from relens.upkeep.status import CameraStatus, camera_status
from relens_serving.drift import Drift
from relens_serving.metrics import Metrics

STREAMS = max(1, cores() // 4)
_log = logging.getLogger("uvicorn.error")


class UnavailableError(RelensError):
    """The server cannot do this now, and may be able to soon."""


@dataclass(frozen=True, eq=False)
class Served:
    """One version of one camera. A request keeps the one that it was given to its end."""

    camera: str
    version: int
    model: ExportedModel
    bytes: int
    drift: Drift = field(default_factory=Drift)


class Catalogue:
    """Drops the models that were used longest ago, to stay within `memory` bytes."""

    def __init__(self, store: Store, metrics: Metrics, memory: int) -> None:
        self._store, self._metrics, self._memory = store, metrics, memory
        self.versions: dict[str, Version] = {}
        self.statuses: dict[str, CameraStatus] = {}
        self.store_up = True
        self._tags: dict[str, str] = {}
        self._loaded: OrderedDict[tuple[str, int], Served] = OrderedDict()
        self._lock, self._loading = threading.Lock(), threading.RLock()

    def loaded(self) -> list[Served]:
        with self._lock:
            return list(self._loaded.values())

    def ready(self, name: str, number: int | None = None) -> Served | None:
        """The model, if it is in memory."""
        if number is None and (version := self.versions.get(name)):
            number = version.number
        with self._lock:
            if served := self._loaded.get((name, number or 0)):
                self._loaded.move_to_end((name, served.version))
            return served

    def fetch(self, name: str, number: int | None = None) -> Served:
        """A camera's served version, or an earlier one that was served, from the store if need be."""
        camera = Camera(self._store, name)
        try:
            version = (number is None and self.versions.get(name)) or camera.version(number)
            if number is not None and all(change.version != number for change in camera.service().history):
                raise NotFoundError(f"Version {number} of the camera {name!r} has never been promoted.")
            served = self._load(name, version)
        except NotFoundError:
            raise
        except Exception as error:  # The store, a record, or the runtime.
            _log.error("Cannot load a model of %s: %s", name, error)
            raise UnavailableError(f"The model of {name!r} cannot be loaded; the server's log has the cause.") from None
        if number is None:
            with self._lock:
                self.versions = {name: version} | self.versions
        return served

    def refresh(self) -> None:
        """Follow the store. A camera that is in use moves to its new version only once that has loaded."""
        try:
            tags = {key: stamp.tag for folder in ("served", "status") for key, stamp in self._store.listing(folder)}
        except RelensError as error:
            if self.store_up:
                _log.error("%s", error)
            self.store_up = False
            return
        self.store_up = True
        for key in (key for key, tag in tags.items() if self._tags.get(key) != tag):
            name = key.partition("/")[2].removesuffix(".json")
            try:
                self._follow(name)
                self._tags[key] = tags[key]
                self._metrics.stale.labels(name).set(0)
            except Exception as error:
                self._metrics.stale.labels(name).set(1)
                if self._tags.get(key) != f"failed {tags[key]}":
                    _log.error("Cannot follow %s, so what is loaded keeps serving: %s", name, error)
                self._tags[key] = f"failed {tags[key]}"

    def preload(self, stopped: threading.Event) -> None:
        """Load served models until memory is nearly full."""
        for name in self.versions:
            loaded = [one.bytes for one in self.loaded()]
            if stopped.is_set() or sum(loaded) + max(loaded, default=0) > self._memory:
                return
            with contextlib.suppress(RelensError):
                self.fetch(name)

    def _follow(self, name: str) -> None:
        self.statuses = self.statuses | {name: (status := camera_status(self._store, name))}
        old = self.versions.get(name)
        if status.version is None or (old and old.number == status.version):
            return
        version = Camera(self._store, name).version(status.version)
        if old:
            self._load(name, version)
        with self._lock:
            self.versions = self.versions | {name: version}
            if old:
                self._loaded.pop((name, old.number), None)

    def _load(self, name: str, version: Version) -> Served:
        with self._loading:
            if served := self.ready(name, version.number):
                return served
            model = load_version(self._store, version, STREAMS)
            stamp = self._store.backend.stamp(blob_key(file_for(version)))
            served = Served(name, version.number, model, _bytes_for(stamp.size if stamp else 0, model.card.size))
            with self._lock:
                self._loaded[name, version.number] = served
                while len(self._loaded) > 1 and sum(one.bytes for one in self._loaded.values()) > self._memory:
                    self._loaded.popitem(last=False)
                    self._metrics.evictions.inc()
            return served


def _bytes_for(file: int, side: int) -> int:
    """About what a model takes once it has run: two forms of its weights, and each stream's activations."""
    return 2 * file + STREAMS * 40 * side**2
