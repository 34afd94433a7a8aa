"""Showing the events of `relens.progress`: bars on a terminal, and an occasional line in a log."""

import contextlib
import json
import os
import tempfile
import threading
import time
from collections.abc import Iterator
from datetime import timedelta
from typing import IO, Any

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TaskID, TextColumn, TimeRemainingColumn

from relens.progress import EVENTS_VARIABLE
from relens_pipeline.cli.terminal import plain

_SECONDS_BETWEEN_LINES = 30


@contextlib.contextmanager
def showing_progress() -> Iterator[None]:
    """Show the events of this process and its children."""
    finished = threading.Event()
    with tempfile.NamedTemporaryFile(prefix="relens-events-", buffering=0) as events:
        os.environ[EVENTS_VARIABLE] = events.name
        follower = threading.Thread(target=_Display().follow, args=(events, finished))
        follower.start()
        try:
            yield
        finally:
            del os.environ[EVENTS_VARIABLE]
            finished.set()
            follower.join()


class _Display:
    def __init__(self) -> None:
        self._console = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)
        self._bars = Progress(
            TextColumn("{task.description}", markup=False),
            BarColumn(),
            MofNCompleteColumn(),
            TimeRemainingColumn(elapsed_when_finished=True),
            console=self._console,
            refresh_per_second=2,
            redirect_stdout=False,
        )
        self._tasks: dict[str, TaskID] = {}
        self._last_line = time.monotonic()

    def follow(self, events: IO[bytes], finished: threading.Event) -> None:
        pending, last = b"", False
        while not last:
            last = finished.wait(0.2)
            *lines, pending = (pending + events.read()).split(b"\n")
            for line in lines:
                self._show(json.loads(line))
        if self._bars.live.is_started:
            self._bars.stop()

    def _show(self, event: dict[str, Any]) -> None:
        if "note" in event:
            self._console.print(plain(event["note"]))
            return
        name, done, total = event["task"], event["done"], event["total"]
        if done == 0 or name not in self._tasks:  # A task may come again, and a full disk may lose its start.
            self._tasks[name], self._last_line = self._bars.add_task(name, total=total), time.monotonic()
        self._bars.update(self._tasks[name], completed=done)
        if self._console.is_interactive:
            self._bars.start()
            return
        task = self._bars.tasks[self._tasks[name]]
        if done == total:
            if seconds := round(task.elapsed or 0):
                self._console.print(f"{name}: done in {timedelta(seconds=seconds)}")
        elif time.monotonic() - self._last_line > _SECONDS_BETWEEN_LINES and task.time_remaining is not None:
            self._console.print(f"{name}: {done}/{total}, {timedelta(seconds=task.time_remaining)} left")
            self._last_line = time.monotonic()
