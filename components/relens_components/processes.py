"""How the processes of a run use memory, and how they end."""

import os
import signal
import threading
import time

ALLOCATOR = {"GLIBC_TUNABLES": "glibc.malloc.mmap_max=0:glibc.malloc.trim_threshold=4294967296:glibc.malloc.hugetlb=1"}
"""By default glibc hands each large tensor back to the kernel, and the next step faults its pages in again."""


def die_with_parent() -> None:
    """End this process's group when its parent has gone, even by SIGKILL. Call it only in the leader of a group."""
    parent = os.getppid()

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os.killpg(os.getpid(), signal.SIGKILL)

    threading.Thread(target=watch, daemon=True).start()
