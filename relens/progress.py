"""Progress from any process of a run, as JSON lines in the file that `RELENS_EVENTS` names, or else in the log."""

import json
import logging
import os
import time
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TypeVar

EVENTS_VARIABLE = "RELENS_EVENTS"
_SECONDS_BETWEEN_UPDATES = 0.25
_Item = TypeVar("_Item")


def note(text: str) -> None:
    """Tell the user one sentence."""
    logging.getLogger("relens").info(text)
    _emit(note=text)


def track(items: Iterable[_Item], task: str, total: int) -> Iterator[_Item]:
    """Yield `items`, reporting how many of `total` are done."""
    _emit(task=task, done=0, total=total)
    reported = time.monotonic()
    for done, item in enumerate(items, start=1):
        yield item
        if done < total and time.monotonic() - reported > _SECONDS_BETWEEN_UPDATES:
            _emit(task=task, done=done, total=total)
            reported = time.monotonic()
    _emit(task=task, done=total, total=total)


def _emit(**event: str | int) -> None:
    if path := os.environ.get(EVENTS_VARIABLE):
        with Path(path).open("a", encoding="utf-8") as events:
            events.write(json.dumps(event) + "\n")
