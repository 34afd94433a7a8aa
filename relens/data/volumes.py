"""Where an input's files lie: on disk, in a zip file, or in a bucket. Readers see paths in all three."""

import os
import uuid
import zipfile
from pathlib import Path

from relens.data.archives import unzip
from relens.data.files import in_natural_order, is_hidden, is_image, name_under, printable
from relens.errors import InputError
from relens.scratch import scratch_for
from relens.store.backend import Stamp, is_remote


class Volume:
    """The local disk. A file that has gone raises `OSError`, here and in the others."""

    def is_file(self, path: Path) -> bool:
        return os.path.isfile(path)  # noqa: PTH113 (Path's own raises on a name that is too long.)

    def files_under(self, folder: Path) -> list[Path]:
        """Every file but the hidden ones. Linked folders are entered once."""

        def refuse(error: OSError) -> None:
            raise InputError(f"Cannot list {error.filename}: {error.strerror}.")

        files: list[Path] = []
        seen: set[Path] = set()
        for parent, folders, names in os.walk(folder, onerror=refuse, followlinks=True):
            if (real := Path(parent).resolve()) in seen:
                folders.clear()
                continue
            seen.add(real)
            folders[:] = sorted(name for name in folders if not is_hidden(name))
            files += [Path(parent, name) for name in names if not is_hidden(name)]
        return in_natural_order(files)

    def stamp(self, file: Path) -> Stamp:
        status = file.stat()
        return Stamp(status.st_size, status.st_mtime, str(status.st_mtime_ns))

    def read(self, file: Path) -> bytes:
        return file.read_bytes()

    def local(self, file: Path) -> Path:
        """The file on this machine's disk."""
        return file

    def shown(self, path: Path) -> str:
        """The path as the user knows it."""
        return printable(path)


DISK = Volume()


class _Unzipped(Volume):
    def __init__(self, outer: Volume, file: Path) -> None:
        self.root, self._name, self._stamp = scratch_for(self), outer.shown(file), outer.stamp(file)
        try:
            unzip(outer.local(file), self.root)
        except (zipfile.BadZipFile, InputError) as error:
            raise InputError(f"Cannot unpack {self._name}: {error}.") from None

    def stamp(self, file: Path) -> Stamp:
        return self._stamp._replace(size=file.stat().st_size)

    def shown(self, path: Path) -> str:
        return f"{self._name}/{name_under(self.root, path)}".rstrip("/")


class _Remote(Volume):
    """A path here is an object's key with a slash before it. Nothing is downloaded until it is read."""

    def __init__(self, bucket: str) -> None:
        from relens.store.bucket import Bucket

        self._bucket, self._copies = Bucket(f"s3://{bucket}"), scratch_for(self)
        self._objects: dict[Path, tuple[str, Stamp]] = {}
        self._folders: dict[Path, list[Path]] = {}
        self._downloaded: dict[Path, Path] = {}

    def is_file(self, path: Path) -> bool:
        key = str(path)[1:]
        if not key or ".." in path.parts or path in self._objects or not self._folders.keys().isdisjoint(path.parents):
            return path in self._objects
        if is_image(path):  # Its neighbours will be asked for next, and one listing answers for a thousand.
            self.files_under(path.parent)
        elif stamp := self._bucket.stamp(key):
            self._objects[path] = key, stamp
        return path in self._objects

    def files_under(self, folder: Path) -> list[Path]:
        if folder not in self._folders:
            found = {Path("/", key): (key, stamp) for key, stamp in self._bucket.listing(str(folder)[1:])}
            self._objects |= found
            depth = len(folder.parts)
            self._folders[folder] = in_natural_order(one for one in found if not any(map(is_hidden, one.parts[depth:])))
        return self._folders[folder]

    def stamp(self, file: Path) -> Stamp:
        return self._object(file)[1]

    def read(self, file: Path) -> bytes:
        if (data := self._bucket.read(self._object(file)[0])) is None:
            raise _gone()
        return data

    def local(self, file: Path) -> Path:
        if file not in self._downloaded:
            copy = self._copies / f"{uuid.uuid4().hex}{file.suffix}"
            if not self._bucket.download(self._object(file)[0], copy):
                raise _gone()
            self._downloaded[file] = copy
        return self._downloaded[file]

    def shown(self, path: Path) -> str:
        return f"{self._bucket.location}{path}".rstrip("/")

    def _object(self, file: Path) -> tuple[str, Stamp]:
        if not self.is_file(file):
            raise _gone()
        return self._objects[file]


def _gone() -> OSError:
    return FileNotFoundError(2, "it has expired or been deleted")


def absolute(path: str | Path) -> str:
    """An input in a form that means the same in any working folder, or an error if it is local and missing."""
    if is_remote(path):
        return str(path)
    if "://" in str(path):
        raise InputError("An input must be a local path or an s3:// URI.")
    if not str(path) or not Path(path).expanduser().exists():
        raise InputError(f"The path {str(path)!r} does not exist.")
    return str(Path(path).expanduser().absolute())


def locate(path: str | Path) -> tuple[Volume, Path]:
    """An input's volume, and the file or folder there. A zip file becomes a folder."""
    volume, found = DISK, Path(absolute(path))
    if is_remote(path):
        bucket, _, key = str(path).removeprefix("s3://").partition("/")
        volume, found = _Remote(bucket), Path("/", key)
        if not volume.is_file(found) and not volume.files_under(found):
            raise InputError(f"There is nothing at {path}.")
    if found.suffix.lower() == ".zip" and volume.is_file(found):
        unzipped = _Unzipped(volume, found)
        inside = [one for one in unzipped.root.iterdir() if not is_hidden(one.name)]
        return unzipped, inside[0] if len(inside) == 1 and inside[0].is_dir() else unzipped.root
    return volume, found
