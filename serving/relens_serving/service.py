"""From a request's image to its result. Both REST dialects call this."""

import asyncio
import contextlib
import threading
import time
from collections.abc import AsyncIterator
from dataclasses import dataclass

from fastapi.concurrency import run_in_threadpool

from relens.store.store import Store
from relens_serving.camera_metrics import CameraMetrics
from relens_serving.catalogue import Catalogue, Served
from relens_serving.metrics import Metrics
from relens_serving.workers import Result, Workers


@dataclass(frozen=True)
class Limits:
    memory_mib: int = 3072
    """For the models."""
    queue: int = 128
    """Images that may wait."""
    batch: int | None = None
    poll_seconds: float = 1


class Service:
    def __init__(self, store: Store, limits: Limits) -> None:
        self.metrics, self._limits = Metrics(), limits
        self.catalogue = Catalogue(store, self.metrics, limits.memory_mib << 20)
        self.workers = Workers(self.metrics, limits.queue, limits.batch)
        self.metrics.registry.register(CameraMetrics(self.catalogue))

    @contextlib.asynccontextmanager
    async def running(self, app: object) -> AsyncIterator[None]:
        stopped = threading.Event()

        def follow() -> None:
            while not stopped.wait(self._limits.poll_seconds):
                self.catalogue.refresh()

        self.catalogue.refresh()
        self.workers.start()
        loader = threading.Thread(target=self.catalogue.preload, args=[stopped])
        for thread in loader, threading.Thread(target=follow, daemon=True):
            thread.start()
        try:
            yield
        finally:
            stopped.set()
            loader.join()
            self.workers.close()

    async def model(self, camera: str, version: int | None) -> Served:
        return self.catalogue.ready(camera, version) or await run_in_threadpool(self.catalogue.fetch, camera, version)

    async def infer(self, served: Served, image: bytes, min_score: float | None = None) -> Result:
        started = time.perf_counter()
        result = await asyncio.wrap_future(self.workers.submit(served, image, min_score))
        self.metrics.seconds.labels(served.camera).observe(time.perf_counter() - started)
        for box in result.boxes:
            self.metrics.detections.labels(served.camera, box.label).inc()
        return result
