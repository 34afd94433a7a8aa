"""Detectors from outside relens, which serve as the labeller or as the baseline."""

import json
import shutil
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from relens.data.labels import Labels
from relens.data.pictures import Picture
from relens.data.volumes import locate
from relens.digests import file_digest
from relens.errors import InputError
from relens.inference.ultralytics import UltralyticsModel
from relens.scratch import scratch_for
from relens.store.backend import is_remote
from relens.store.store import Store
from relens.weights import WEIGHTS_FILE, pretrained_file

_CONFIG, _PROCESSOR = "config.json", "preprocessor_config.json"
_FILES = WEIGHTS_FILE, _CONFIG, _PROCESSOR
_PICKLES = {".pt", ".pth", ".bin"}


@dataclass(frozen=True)
class Outside:
    """A detector that has been found and checked. `path` is an ONNX file, or a folder that `transformers` saved."""

    path: Path
    classes: list[str]
    is_detr: bool = False

    def files(self) -> list[Path]:
        return (
            [self.path / name for name in _FILES[: 2 if self.is_detr else None]] if self.path.is_dir() else [self.path]
        )

    def digests(self) -> list[str]:
        return list(map(file_digest, self.files()))

    def load(self, min_score: float) -> Callable[[Picture], Labels]:
        """A function that gives a frame's boxes, with a score for each of `classes`."""
        if self.path.is_file():
            return UltralyticsModel(self.path, min_score).label
        from relens.models.labeller import Detr, TransformersDetector

        return (Detr if self.is_detr else TransformersDetector)(self.path, min_score).label


def located(name: str) -> str:
    """A local file or folder as an absolute path, and a name on the hub as it is."""
    path = Path(name).expanduser()
    return str(path.absolute()) if name and path.exists() else name


def find_outside(name: str, store: Store) -> Outside:
    """`name` is a path, an `s3://` URI or a name on the hub."""
    path = _downloaded(name, store) if is_remote(name) else Path(name).expanduser()
    if path.suffix.lower() in _PICKLES:
        raise InputError(f"{name} is a pickle, which relens does not load; export it to ONNX.")
    if path.is_file():
        return Outside(path, UltralyticsModel(path).classes)
    if not path.is_dir() and (path.is_absolute() or path.suffix.lower() == ".onnx"):
        raise InputError(f"The model {name!r} does not exist.")

    def file(part: str) -> Path:
        found = path / part if path.is_dir() else pretrained_file(store, name, part)
        if not found.is_file():
            raise InputError(f"The folder {name} has no {part}; save the model and its processor with save_pretrained.")
        return found

    try:
        settings = json.loads(file(_CONFIG).read_bytes())
        architectures, names = list(settings["architectures"]), settings["id2label"]
        classes = [str(names[str(number)]) for number in range(len(names))]
    except (ValueError, KeyError, TypeError):
        raise InputError(f"The {_CONFIG} of {name} does not describe a detector and its classes.") from None
    if not any(str(one).endswith("ForObjectDetection") for one in architectures):
        raise InputError(f"The model {name!r} is not an object detector.")
    is_detr = settings.get("model_type") == "detr"
    if not is_detr:
        file(_PROCESSOR)
    return Outside(file(WEIGHTS_FILE).parent, classes, is_detr)


def _downloaded(uri: str, store: Store) -> Path:
    """A copy that lasts as long as the store is open."""
    (volume, path), folder = locate(uri), scratch_for(store)
    for file in [path] if volume.is_file(path) else filter(volume.is_file, (path / name for name in _FILES)):
        shutil.move(volume.local(file), folder / file.name)
    return folder / path.name if volume.is_file(path) else folder
