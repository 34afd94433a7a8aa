"""How the processes of a run use memory, and how they end."""

import contextlib
import logging
import os
import signal
import sys
import threading
import time
from collections.abc import Iterator

from relens.failures import Failure

ALLOCATOR = {"GLIBC_TUNABLES": "glibc.malloc.mmap_max=0:glibc.malloc.trim_threshold=4294967296:glibc.malloc.hugetlb=1"}
"""By default glibc hands each large tensor back to the kernel, and the next step faults its pages in again."""


def die_with_parent(parent: int) -> None:
    """End this process's group when `parent` has gone, even by SIGKILL. Call it only in the leader of a group.

    The parent passes its own id, because it may be gone before this process can ask.
    """

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os.killpg(os.getpid(), signal.SIGKILL)

    threading.Thread(target=watch, daemon=True).start()


@contextlib.contextmanager
def reporting(what: str) -> Iterator[None]:
    """For the body of a step or a rank. SIGTERM unwinds it, and its error goes to the log as one line."""
    logging.basicConfig(format="%(message)s")
    logging.getLogger("relens").setLevel(logging.INFO)
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        yield
    except Exception as error:
        Failure.of(error, what).log()
        raise
