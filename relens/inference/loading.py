"""A stored version, on the best device that this machine has."""

from relens.inference.engines import has_cuda
from relens.inference.runtime import ExportedModel
from relens.store.registry import Version
from relens.store.store import Store


def file_for(version: Version) -> str:
    """The checksum of the file to run here. INT8 is for CPUs."""
    return version.float_checksum if version.float_checksum and has_cuda() else version.checksum


def load_version(store: Store, version: Version, streams: int = 1) -> ExportedModel:
    return ExportedModel(store.blob(file_for(version)), streams=streams, cuda=has_cuda())
