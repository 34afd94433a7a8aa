"""What every command does at the terminal: progress and errors to standard error, the result to standard output."""

import contextlib
import json
import sys
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import typer

BAD_INPUT, REFUSED = 2, 3


@contextlib.contextmanager
def session(as_json: bool = False) -> Iterator[None]:
    """Show progress while the body runs, and turn its errors into one sentence and an exit status."""
    from relens.errors import InputError, RefusedError, RelensError
    from relens_pipeline.cli.progress import showing_progress

    try:
        with showing_progress():
            yield
    except (RelensError, OSError) as error:
        print(plain(str(error)), file=sys.stderr)
        if as_json:
            print(json.dumps({"error": str(error)}))
        status = BAD_INPUT if isinstance(error, InputError) else REFUSED if isinstance(error, RefusedError) else 1
        raise typer.Exit(status) from None


def show(result: Any, as_json: bool, lines: Iterable[str]) -> None:
    from pydantic_core import to_jsonable_python

    print(json.dumps(to_jsonable_python(result)) if as_json else "\n".join(map(plain, lines)))


def table(rows: Sequence[Sequence[object]]) -> list[str]:
    widths = [max(len(str(cell)) for cell in column) for column in zip(*rows, strict=True)]
    return ["  ".join(str(cell).ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip() for row in rows]


def plain(text: str) -> str:
    """Text with its control characters spelled out, so that a file's name cannot steer the terminal."""
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in text)


def check_writable(out: Path) -> None:
    """Refuse an output path before the work, not after it."""
    from relens.errors import InputError

    if out.is_dir() or not out.parent.is_dir():
        raise InputError(f"Cannot write {out}: {'it is a folder' if out.is_dir() else 'its folder does not exist'}.")
