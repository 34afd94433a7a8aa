"""Unpacking a zip file, within limits."""

import shutil
import zipfile
import zlib
from pathlib import Path

from relens.errors import InputError, TooLargeError

MAX_ENTRIES, MAX_EXPANSION = 2_000_000, 100
_ALWAYS_ALLOWED = 64 << 20


def unzip(file: Path, folder: Path) -> None:
    """`zipfile` keeps every entry inside `folder`, makes no links, and stops at an entry's stated size."""
    try:
        archive = zipfile.ZipFile(file, metadata_encoding="utf-8")  # macOS writes UTF-8 names and does not say so.
    except UnicodeDecodeError:
        archive = zipfile.ZipFile(file)
    with archive:
        entries = archive.infolist()
        size = sum(entry.file_size for entry in entries)
        if len(entries) > MAX_ENTRIES:
            raise TooLargeError(f"it has more than {MAX_ENTRIES:,} entries")
        if size > max(_ALWAYS_ALLOWED, MAX_EXPANSION * file.stat().st_size):
            raise TooLargeError(f"it would grow to more than {MAX_EXPANSION} times its size")
        if size > shutil.disk_usage(folder).free:
            raise TooLargeError(f"it needs {size >> 20:,} MiB, which {folder.parent} does not have free")
        for entry in entries:
            entry.filename = entry.filename.replace("\\", "/")
            if entry.flag_bits & 1:
                raise InputError("it has a password")
            try:
                archive.extract(entry, folder)
            except (zlib.error, EOFError, NotImplementedError, OSError) as error:
                raise InputError(f"{entry.filename}: {error}") from None
