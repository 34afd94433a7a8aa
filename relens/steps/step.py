"""What every step does: load the run, reuse results whose inputs match, and record the time and any failure."""

import contextlib
import time
from collections.abc import Callable
from types import TracebackType
from typing import Self, TypeVar

from pydantic import TypeAdapter

from relens.digests import key_of
from relens.errors import RelensError, StoreError
from relens.failures import Failure
from relens.steps.run import StepRecord, load_run
from relens.store.store import Store, blob_key, checksums_in

_Value = TypeVar("_Value")


def earlier(value: _Value | None) -> _Value:
    """A field of the run that an earlier step has filled in."""
    if value is None:
        raise RelensError("A step ran before the one that it depends on.")
    return value


class Step:
    def __init__(self, name: str, store: str, run_id: str) -> None:
        self.store = Store(store, holder=run_id)
        self.run = load_run(self.store, run_id)
        self.config = self.run.request.config
        self._name = name
        self._record = self.run.steps[name] = StepRecord()
        self._started = time.monotonic()

    def __enter__(self) -> Self:
        if self.run.failure and self.run.failure.final:  # KFP retries any failure.
            raise self.run.failure.error()
        self.run.failure = None
        self.run.save(self.store)
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: TracebackType | None) -> None:
        self._record.seconds = time.monotonic() - self._started
        if error is not None:
            self.run.failure = Failure.of(error, f"The {self._name} step")
        with contextlib.suppress(StoreError) if error else contextlib.nullcontext():
            self.run.save(self.store)

    def once(self, what: str, kind: type[_Value], inputs: object, compute: Callable[[], _Value]) -> _Value:
        """`compute()`, unless this code has already made `what` from these inputs."""
        key = result_key(kind, inputs)
        if (known := self.reused(what, kind, key)) is not None:
            return known
        value = compute()
        self.store.write(key, TypeAdapter(kind).dump_json(value))
        self.computed(what)
        return value

    def reused(self, what: str, kind: type[_Value], key: str) -> _Value | None:
        """The result at `key`, if the store has it and every blob that it names."""
        data = self.store.read(key)
        if data is None or self.store.hold(blobs := set(map(blob_key, checksums_in(data)))) != blobs:
            return None
        self._record.reused.append(what)
        return TypeAdapter(kind).validate_json(data)

    def computed(self, what: str) -> None:
        self._record.computed.append(what)


def result_key(kind: type, inputs: object) -> str:
    return f"cache/results/{key_of(kind.__name__, inputs)}.json"
