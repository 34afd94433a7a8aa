"""Temporary folders that last as long as whatever uses them."""

import shutil
import tempfile
import weakref
from pathlib import Path


def scratch_for(owner: object) -> Path:
    """A new folder, which is removed with `owner` or when the process exits."""
    folder = Path(tempfile.mkdtemp(prefix="relens-"))
    weakref.finalize(owner, shutil.rmtree, folder, ignore_errors=True)
    return folder
