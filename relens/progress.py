"""Progress from any process of a run, as JSON lines in the file that `RELENS_EVENTS` names, or else in the log."""

import contextlib
import json
import logging
import os
import time
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TypeVar

EVENTS_VARIABLE, _PART_VARIABLE = "RELENS_EVENTS", "RELENS_EVENTS_PART"
_SECONDS_BETWEEN_EVENTS, _SECONDS_BETWEEN_LINES = 0.25, 30
_Item = TypeVar("_Item")


def note(text: str) -> None:
    """Tell the user one sentence."""
    logging.getLogger("relens").info(text)
    _emit(note=text)


def track(items: Iterable[_Item], task: str, total: int) -> Iterator[_Item]:
    """Yield `items`, reporting how many of `total` are done."""
    _emit(task=task, done=0, total=total)
    emitted = logged = time.monotonic()
    for done, item in enumerate(items, start=1):
        yield item
        if done < total and time.monotonic() - emitted > _SECONDS_BETWEEN_EVENTS:
            _emit(task=task, done=done, total=total)
            emitted = time.monotonic()
        if time.monotonic() - logged > _SECONDS_BETWEEN_LINES:
            logging.getLogger("relens").info("%s: %d/%d", task, done, total)
            logged = time.monotonic()
    _emit(task=task, done=total, total=total)


@contextlib.contextmanager
def as_part_of(name: str) -> Iterator[None]:
    """Put `name` before the events of this process and its children."""
    os.environ[_PART_VARIABLE] = name
    try:
        yield
    finally:
        del os.environ[_PART_VARIABLE]


def _emit(**event: str | int) -> None:
    if part := os.environ.get(_PART_VARIABLE):
        event |= {key: f"{part}: {event[key]}" for key in event.keys() & {"note", "task"}}
    if path := os.environ.get(EVENTS_VARIABLE):
        with contextlib.suppress(OSError), Path(path).open("a", encoding="utf-8") as events:  # The disk may be full.
            events.write(json.dumps(event) + "\n")
