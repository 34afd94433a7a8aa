"""A version as files to run elsewhere."""

from pathlib import Path

from relens.errors import InputError
from relens.store.registry import Camera, Version
from relens_serving.torchserve.archive import write_archive

SUFFIXES = {"onnx": ".onnx", "onnx-int8": ".onnx", "torchserve": ".mar"}


def export(camera: Camera, version: Version, out: Path, format: str = "onnx") -> list[Path]:
    """The files that were written."""
    if format not in SUFFIXES:
        raise InputError(f"There is no format {format!r}; choose {', '.join(SUFFIXES)}.")
    if format == "torchserve":
        return [out, write_archive(camera, version, out)]
    if format == "onnx-int8" and not version.float_checksum:
        raise InputError(f"The gate did not accept an INT8 form of version {version.number}.")
    out.write_bytes(camera.store.blob((format == "onnx" and version.float_checksum) or version.checksum))
    return [out]
