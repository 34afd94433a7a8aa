"""The errors that users see. Each message is one sentence that names the cause."""

from pydantic import ValidationError


class RelensError(Exception):
    """Something failed for a reason that the message gives."""


class InputError(RelensError):
    """A file, name or setting that the user gave cannot be used."""


class NotFoundError(InputError):
    """The store has no such camera or version."""


class TooLargeError(InputError):
    """An input is past a stated limit."""


class StoreError(RelensError):
    """The store or a bucket cannot be read or written at present."""


class LostTrackError(RelensError):
    """A run on the cluster can no longer be followed, and may still be going."""


class DivergedError(RelensError):
    """A loss is no longer finite. The same job would fail in the same way again."""


class RefusedError(RelensError):
    """No verdict allows this model to be served."""


def first_problem(error: ValidationError) -> str:
    """The first thing that pydantic objected to, as `field: reason`."""
    problem = error.errors()[0]
    field = ".".join(map(str, problem["loc"]))
    reason = problem["msg"].removeprefix("Value error, ")
    return f"{field}: {reason}" if field else reason
