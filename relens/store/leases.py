"""Leases: a name that one process holds at a time, on any machine, and loses soon after it dies.

The holder keeps changing the lease's value. Others time how long it has stood still, so no two clocks need agree.
"""

import contextlib
import threading
import time
import uuid
from collections.abc import Callable, Iterator

from relens.errors import StoreError
from relens.store.backend import Backend

BEAT_SECONDS, DEAD_SECONDS = 2.0, 20.0
_FREE = b"free"


@contextlib.contextmanager
def lease(backend: Backend, name: str, waiting: Callable[[], None] = lambda: None) -> Iterator[None]:
    """`waiting` is called once, if another process has the lease."""
    key, value, released = _key(name), uuid.uuid4().bytes, threading.Event()
    if backend.read(key) not in (None, _FREE):
        waiting()
    while not backend.swap(key, wait_for_release(backend, name), value):
        pass

    def beat() -> None:
        last = value
        while last != _FREE:
            ended = released.wait(BEAT_SECONDS)
            new = _FREE if ended else uuid.uuid4().bytes
            with contextlib.suppress(StoreError):
                last = new if backend.swap(key, last, new) else _FREE
            if ended:
                return

    beating = threading.Thread(target=beat, daemon=True)
    beating.start()
    try:
        yield
    finally:
        released.set()
        beating.join()


def wait_for_release(backend: Backend, name: str, dead_seconds: float | None = None) -> bytes | None:
    """Return the lease's value once it is free, or its holder is dead."""
    value, since = backend.read(_key(name)), time.monotonic()
    while value not in (None, _FREE):
        if time.monotonic() - since > (dead_seconds or DEAD_SECONDS):
            backend.swap(_key(name), value, _FREE)  # Spares the next process the wait.
        time.sleep(BEAT_SECONDS / 4)
        if (latest := backend.read(_key(name))) != value:
            value, since = latest, time.monotonic()
    return value


def _key(name: str) -> str:
    return f"leases/{name}"
