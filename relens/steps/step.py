"""What every step does: load the run, reuse results whose inputs match, and record the time and any failure."""

import time
from collections.abc import Callable
from types import TracebackType
from typing import Self, TypeVar

from pydantic import TypeAdapter

from relens.digests import key_of
from relens.errors import InputError, RelensError
from relens.steps.run import Failure, StepRecord, load_run
from relens.store.folder import Store

_Value = TypeVar("_Value")


def earlier(value: _Value | None) -> _Value:
    """A field of the run that an earlier step has filled in."""
    if value is None:
        raise RelensError("A step ran before the one that it depends on.")
    return value


class Step:
    def __init__(self, name: str, store: str, run_id: str) -> None:
        self.store = Store(store)
        self.run = load_run(self.store, run_id)
        self.config = self.run.request.config
        self._name = name
        self._record = self.run.steps[name] = StepRecord()
        self._started = time.monotonic()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: TracebackType | None) -> None:
        self._record.seconds = time.monotonic() - self._started
        if error is not None:
            message = str(error) if isinstance(error, RelensError) else f"The {self._name} step failed: {error!r}"
            self.run.failure = Failure(message=message, bad_input=isinstance(error, InputError))
        self.run.save(self.store)

    def once(self, what: str, kind: type[_Value], inputs: object, compute: Callable[[], _Value]) -> _Value:
        """`compute()`, unless this code has already made `what` from these inputs."""
        return self.once_at(
            what, kind, inputs, lambda key: self.store.write(key, TypeAdapter(kind).dump_json(compute()))
        )

    def once_at(self, what: str, kind: type[_Value], inputs: object, write: Callable[[str], None]) -> _Value:
        """The same, for a result that another process writes to the key that it is given."""
        key = f"cache/results/{key_of(kind.__name__, inputs)}.json"
        if self.store.exists(key):
            self._record.reused.append(what)
        else:
            write(key)
            self._record.computed.append(what)
        return TypeAdapter(kind).validate_json(earlier(self.store.read(key)))
