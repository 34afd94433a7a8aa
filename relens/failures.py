"""An error as one line of a log, which is all that a step or a rank is sure to share with whatever started it."""

import re
import sys
from typing import Self

from pydantic import BaseModel

from relens.errors import DivergedError, InputError, RelensError

STOPPED = "The run was cancelled, or a step was killed; it may have run out of memory."
_MARK = "relens failed: "


class Failure(BaseModel):
    message: str
    bad_input: bool = False
    diverged: bool = False

    @classmethod
    def of(cls, error: BaseException, what: str) -> Self:
        message = str(error) if isinstance(error, RelensError) else f"{what} failed: {error!r}"
        message = message if isinstance(error, Exception) else STOPPED
        return cls(message=message, bad_input=isinstance(error, InputError), diverged=isinstance(error, DivergedError))

    @classmethod
    def all_in(cls, log: str) -> list[Self]:
        return [cls.model_validate_json(found) for found in re.findall(rf'{_MARK}(\{{"message".*\}})\r?\n', log)]

    @property
    def final(self) -> bool:
        """Whether trying again would end in the same way."""
        return self.bad_input or self.diverged

    def log(self) -> None:
        print(f"\n{_MARK}{self.model_dump_json()}", file=sys.stderr, flush=True)

    def error(self) -> RelensError:
        return (InputError if self.bad_input else DivergedError if self.diverged else RelensError)(self.message)
