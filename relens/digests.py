"""Names derived from content."""

import functools
import hashlib
import importlib.util
from pathlib import Path

from pydantic_core import to_json


def digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


@functools.cache
def code_version() -> str:
    """A digest of the source files that can change a result. It is the same wherever they are installed."""
    specs = [importlib.util.find_spec(package) for package in ("relens", "relens_kernels")]
    roots = [Path(spec.origin).parent for spec in specs if spec and spec.origin]
    return digest(b"".join(path.read_bytes() for root in roots for path in sorted(root.rglob("*.py"))))


def key_of(*inputs: object) -> str:
    """The name of whatever this code makes from `inputs`."""
    return digest(to_json([code_version(), *inputs]))
