"""What the readers of every format share: a data set's files, and finding the image that a label means."""

import functools
import json
import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar
from xml.etree import ElementTree

from pydantic import BaseModel, ConfigDict, TypeAdapter, ValidationError

from relens.data.entries import Entry, Listing
from relens.data.files import NameIndex, folded, is_image, name_parts, name_under
from relens.data.records import Box, Skipped
from relens.data.volumes import Volume
from relens.errors import InputError, TooLargeError, first_problem

MAX_LABEL_BYTES = 2 << 30
NAME_LISTS = {"classes.txt", "labels.txt", "_darknet.labels"}
_DESCRIPTIONS = {".yaml", ".yml", ".data", ".names"}  # Naming such a file means the data set around it.
_LABEL_FOLDERS = {"annotations", "labels", "label_2", "gtfine", "gtcoarse"}
_ROLES = _LABEL_FOLDERS | {"images", "jpegimages", "image_2"}
_Value = TypeVar("_Value")


class Record(BaseModel):
    """A part of a JSON file of labels."""

    model_config = ConfigDict(allow_inf_nan=False, coerce_numbers_to_str=True)


class DataSet:
    """The labels at `path`, a file or a folder, and the images around them."""

    def __init__(self, volume: Volume, path: Path) -> None:
        self.described_by = path if path.suffix.lower() in _DESCRIPTIONS and volume.is_file(path) else None
        path = path.parent if self.described_by else path
        self.volume, self.path, self.is_file = volume, path, volume.is_file(path)
        self.files = [path] if self.is_file else volume.files_under(path)
        self.root = path.parent if self.is_file else path
        inside = [one for one in [self.root, *self.root.parents][:2] if one.name.casefold() in _LABEL_FOLDERS]
        if inside and not any(map(is_image, self.files)):  # The images are in a folder beside it.
            self.root = inside[0].parent
        self.skipped: list[Skipped] = []

    @functools.cached_property
    def around(self) -> list[Path]:
        return self.files if self.root == self.path else self.volume.files_under(self.root)

    @functools.cached_property
    def images(self) -> list[Path]:
        return [file for file in self.around if is_image(file)]

    @functools.cached_property
    def descriptions(self) -> list[Path]:
        """The files that might list YOLO's classes."""
        return [file for file in self.around if file.suffix.lower() in _DESCRIPTIONS or file.name.lower() in NAME_LISTS]

    @functools.cached_property
    def above(self) -> list[Path]:
        """Where a data set's description would lie, if this is one split of it."""
        files = (folder / "data.yaml" for folder in self.root.parents[:2])
        return [file for file in files if self.volume.is_file(file)][:1]

    def with_suffix(self, *suffixes: str) -> list[Path]:
        return [file for file in self.files if file.suffix.lower() in suffixes]

    def read(self, file: Path) -> bytes:
        try:
            if self.volume.stamp(file).size > MAX_LABEL_BYTES:
                raise TooLargeError(f"{self.volume.shown(file)} is larger than {MAX_LABEL_BYTES >> 30} GiB.")
            return self.volume.read(file)
        except OSError as error:
            raise InputError(f"Cannot read {self.volume.shown(file)}: {error.strerror}.") from None

    def lines(self, file: Path) -> list[tuple[int, str]]:
        """The lines that are not blank, with their numbers."""
        try:
            text = self.read(file).decode("utf-8-sig")
        except UnicodeDecodeError:
            raise self.problem(file, "it is not UTF-8 text") from None
        return [(number, line.strip()) for number, line in enumerate(text.splitlines(), start=1) if line.strip()]

    def json_files(self, *marks: bytes) -> list[Path]:
        """Those that hold one of the marks. One that is cut off counts, so that it is reported and not passed over."""
        return [file for file, text in self._json_starts.items() if any(mark in text for mark in marks)]

    @functools.cached_property
    def _json_starts(self) -> dict[Path, bytes]:
        """Each JSON file's first and last parts, without UTF-16's padding."""
        starts = {}
        for file in self.with_suffix(".json"):
            if not (text := self.read(file)):
                self.set_aside(file, "the file is empty")
            starts[file] = (text[:100_000] + text[100_000:][-100_000:]).replace(b"\0", b"")
        return starts

    def json(self, file: Path) -> Any:
        try:
            return json.loads(self.read(file))
        except (ValueError, RecursionError) as error:
            raise InputError(f"{self.volume.shown(file)} is not valid JSON: {error}.") from None

    def parsed(self, document: Any, kind: type[_Value], file: Path, what: str) -> _Value:
        try:
            return _adapter(kind).validate_python(document)  # type: ignore[arg-type]
        except ValidationError as error:
            raise InputError(f"{self.volume.shown(file)} is not {what} ({first_problem(error)}).") from None

    def xml(self, file: Path, root: str) -> ElementTree.Element | None:
        """The document, if its outermost element is `root`."""
        data = self.read(file)
        if not any(f"<{root}{end}".encode() in data[:4000].replace(b"\0", b"") for end in "> \t\r\n"):
            return None
        try:
            document = ElementTree.fromstring(data)
        except (ElementTree.ParseError, ValueError, LookupError) as error:
            raise InputError(f"{self.volume.shown(file)} is not valid XML: {error}.") from None
        return document if document.tag == root else None

    def problem(self, file: Path, cause: str, line: int | None = None) -> InputError:
        return InputError(f"{self.volume.shown(file)}{f', line {line}' if line else ''}: {cause}.")

    def set_aside(self, file: Path, reason: str) -> None:
        self.skipped.append(Skipped(path=self.volume.shown(file), reason=reason))

    def numbers(self, texts: Iterable[str | None], file: Path, line: int | None = None) -> list[float]:
        values = []
        for text in texts:
            try:
                values.append(float(text or ""))
            except ValueError:
                values.append(math.nan)
            if not math.isfinite(values[-1]):
                raise self.problem(file, f"{text!r} is not a number" if text else "a coordinate is missing", line)
        return values

    def boxes(self, file: Path, where: str, points: Sequence[float], label: str, crowd: bool = False) -> list[Box]:
        """The box around x, y, x, y and so on; or none, if it has no area or no class."""
        across, down = points[::2] or [0], points[1::2] or [0]
        xyxy = min(across), min(down), max(across), max(down)
        if xyxy[0] < xyxy[2] and xyxy[1] < xyxy[3] and label.strip():
            return [Box(xyxy, label.strip(), crowd)]
        self.set_aside(file, f"{where} is a box with no {'area' if label.strip() else 'class'}")
        return []

    def image_named(self, name: str, file: Path, folder: str = "") -> Path:
        """The image that `file` calls `name`: where it says, or else wherever it lies. `folder` settles a tie."""
        stated = file.parent / name
        if self.volume.is_file(stated):
            return stated
        found = [self.images[number] for number in self._by_name.find(name)]
        if len(found) > 1:  # instances_train.json means the images under train/.
            folder = folded(folder or file.stem.rpartition("_")[2])
            found = [path for path in found if folder in name_parts(name_under(self.root, path))] or found
        return self._only(found, file, name) or stated

    def image_beside(self, file: Path) -> Path | None:
        """The image with the name of this file of labels, in the same or the matching folder or else anywhere."""
        return self._only(self._by_place.get(_place(file)) or self._by_stem.get(folded(file.stem), []), file, file.stem)

    def listing(self, name: str, entries: list[Entry], classes: Iterable[str] = ()) -> Listing:
        """Classes are in the order given, and then in the order of their names."""
        names = dict.fromkeys([*classes, *sorted({box.label for entry in entries for box in entry.boxes})])
        return Listing(name, entries, {one: number for number, one in enumerate(names, start=1)}, self.skipped)

    def entry(self, image: Path, boxes: Iterable[Box] = (), **fields: Any) -> Entry:
        name = name_under(self.root, image) if str(image).startswith(str(self.root)) else image.name
        return Entry(name, image, tuple(boxes), volume=self.volume, **fields)

    def paired(self, labelled: Mapping[Path, Entry]) -> list[Entry]:
        """From each file of labels and its image's entry, every image. One with no such file has no vehicle in it."""
        files: dict[Path, Path] = {}
        for file, entry in labelled.items():
            if files.setdefault(entry.path, file) != file:
                raise self.problem(file, f"{self.volume.shown(files[entry.path])} labels {entry.name} too")
        entries, folders = [], {image.parent for image in files}
        unlabelled: dict[Path, int] = defaultdict(int)
        for image in self.images:
            if image in files:
                entries.append(labelled[files[image]])
            elif image.parent in folders and not self.is_file:
                entries.append(self.entry(image))
            elif self.root == self.path:
                unlabelled[image.parent] += 1
        for folder, count in unlabelled.items():
            self.set_aside(folder, f"none of the {count} images in this folder has labels")
        return entries

    def _only(self, found: list[Path], file: Path, name: str) -> Path | None:
        if len(found) > 1:
            raise self.problem(file, f"{name} could be {self.volume.shown(found[0])} or {self.volume.shown(found[1])}")
        return found[0] if found else None

    @functools.cached_property
    def _by_name(self) -> NameIndex:
        return NameIndex([name_under(self.root, image) for image in self.images])

    @functools.cached_property
    def _by_place(self) -> dict[tuple[str, ...], list[Path]]:
        return _grouped(self.images, map(_place, self.images))

    @functools.cached_property
    def _by_stem(self) -> dict[str, list[Path]]:
        return _grouped(self.images, (folded(image.stem) for image in self.images))


@functools.cache
def _adapter(kind: type) -> TypeAdapter:
    return TypeAdapter(kind)


def _place(file: Path) -> tuple[str, ...]:
    """The same for `images/train/a.jpg` and `labels/train/a.txt`."""
    return *(part for part in map(folded, file.parts[:-1]) if part not in _ROLES), folded(file.stem)


def _grouped(paths: list[Path], keys: Iterable[_Value]) -> dict[_Value, list[Path]]:
    groups: dict[_Value, list[Path]] = {}
    for path, key in zip(paths, keys, strict=True):
        groups.setdefault(key, []).append(path)
    return groups
