"""The queue of images, and the threads that decode and run them."""

import threading
import time
from collections import deque
from concurrent.futures import Future
from dataclasses import dataclass, field
from typing import NamedTuple

from relens.data.pictures import Picture, decode
from relens.data.records import Box
from relens.inference.engines import cores, has_cuda
from relens_serving.catalogue import Served, UnavailableError
from relens_serving.metrics import Metrics


class Result(NamedTuple):
    width: int
    height: int
    boxes: tuple[Box, ...]
    scores: dict[str, float]
    """A classifier's."""


@dataclass(eq=False)
class _Work:
    served: Served
    image: bytes
    min_score: float | None
    queued: float = field(default_factory=time.perf_counter)
    future: Future[Result] = field(default_factory=Future)


class Workers:
    """A free thread takes the oldest image at once, with others that already wait for the same model.

    So nothing waits for a batch to fill. On a CPU a batch is no faster than its images one by one, and takes
    more memory, so there `batch` is 1 by default.
    """

    def __init__(self, metrics: Metrics, limit: int, batch: int | None = None) -> None:
        self._metrics, self._limit, self._batch = metrics, limit, batch or (8 if has_cuda() else 1)
        self._waiting: deque[_Work] = deque()
        self._changed, self._closed = threading.Condition(), False
        self._threads = [threading.Thread(target=self._work, daemon=True) for _ in range(max(2, cores()))]
        metrics.queue.set_function(lambda: len(self._waiting))

    def start(self) -> None:
        for thread in self._threads:
            thread.start()

    def close(self) -> None:
        """Finish what is waiting, and end the threads."""
        with self._changed:
            self._closed = True
            self._changed.notify_all()
        for thread in self._threads:
            thread.join()

    def check_room(self) -> None:
        if len(self._waiting) >= self._limit:
            raise UnavailableError(f"{self._limit} images are already waiting.")

    def submit(self, served: Served, image: bytes, min_score: float | None) -> Future[Result]:
        with self._changed:
            self.check_room()
            self._waiting.append(work := _Work(served, image, min_score))
            self._changed.notify()
        return work.future

    def _work(self) -> None:
        while batch := self._next_batch():
            batch = [work for work in batch if work.future.set_running_or_notify_cancel()]
            try:
                self._run(batch)
            except Exception as error:
                for work in (work for work in batch if not work.future.done()):
                    work.future.set_exception(error)
            del batch  # An idle thread must not keep an evicted model alive.

    def _next_batch(self) -> list[_Work]:
        with self._changed:
            self._changed.wait_for(lambda: self._waiting or self._closed)
            batch = [work for work in self._waiting if work.served is self._waiting[0].served][: self._batch]
            for work in batch:
                self._waiting.remove(work)
            return batch

    def _run(self, batch: list[_Work]) -> None:
        stage, pictures = self._metrics.stages.labels, dict[_Work, Picture]()
        for work in batch:
            stage("queue").observe(time.perf_counter() - work.queued)
            try:
                with stage("decode").time():
                    pictures[work] = decode(work.image, work.served.model.card.size)
            except Exception as error:  # One bad image fails alone.
                work.future.set_exception(error)
        if not pictures:
            return
        model = batch[0].served.model
        with stage("infer").time():
            outputs = model.infer(list(pictures.values()))
        self._metrics.batch.observe(len(pictures))
        for (work, picture), output in zip(pictures.items(), outputs, strict=True):
            with stage("boxes").time():
                scores = model.classes(output) if model.card.task == "classify" else {}
                result = Result(picture.width, picture.height, model.boxes(picture, output, work.min_score), scores)
            work.served.drift.see(picture, model.card)
            work.future.set_result(result)
