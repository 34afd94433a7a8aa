"""Putting a run's local inputs and pretrained weights where pods can read them."""

import platform
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from pydantic_core import to_json

from relens.config import Config
from relens.data.files import name_under
from relens.data.formats.data_set import DataSet
from relens.data.listing import list_input
from relens.data.volumes import DISK
from relens.digests import digest
from relens.errors import InputError
from relens.outside import find_outside
from relens.progress import track
from relens.steps.run import Request
from relens.store.backend import is_remote
from relens.store.bucket import Bucket
from relens.store.store import Store
from relens.weights import keep_pretrained


def on_the_cluster(store: Store, request: Request) -> Request:
    """The request with `s3://` URIs in place of its local paths."""
    values = request.config.model_dump()
    if backbone := request.config.model.pretrained_backbone:
        keep_pretrained(store, backbone)
    for section, key in ("labeller", "model"), ("gate", "baseline"):
        if (name := values[section][key]) and request.config.model.task == "detect":
            found = find_outside(name, store)  # The store keeps what this fetches from the hub.
            if Path(name).is_absolute():
                values[section][key] = _uploaded(store, "inputs", found.path, found.path.parent, found.files())
    values["cluster"]["token_file"] = None
    return Request(
        camera=request.camera,
        source=uploaded_input(store, request.source, "inputs"),
        footage=[uploaded_input(store, path, "uploads") for path in request.footage],
        holdout=request.holdout and uploaded_input(store, request.holdout, "inputs"),
        config=Config.model_validate(values),
    )


def uploaded_input(store: Store, location: str, folder: str) -> str:
    """`prune` empties the folder `uploads`. It leaves `inputs`, which a schedule reads at every run."""
    if is_remote(location):
        return location
    path = Path(location)
    if path.suffix.lower() == ".zip":
        return _uploaded(store, folder, path, path.parent, [path])
    data = DataSet(DISK, path)
    named = [entry.path for entry in list_input(path).entries if DISK.is_file(entry.path)]
    if outside := [file for file in named if not file.is_relative_to(data.root) or ".." in file.parts]:
        raise InputError(f"{path} names {outside[0]}, outside its own folder; name a folder that holds both.")
    root = min([data.root, *(file.parent for file in data.above)], key=lambda folder: len(folder.parts))
    return _uploaded(store, folder, path, root, [*data.files, *named, *data.above, *data.descriptions])


def _uploaded(store: Store, folder: str, path: Path, root: Path, files: list[Path]) -> str:
    """The same path has the same URI each time, so only files that have changed are sent, and only they are new."""
    prefix = f"{folder}/{digest(to_json([platform.node(), str(path)]))[:16]}/{root.name or 'root'}"
    bucket, wanted = Bucket(store.uri(prefix)), {name_under(root, file): file for file in files}
    present = dict(bucket.listing(""))

    def send(key: str) -> None:
        ours, theirs = DISK.stamp(wanted[key]), present.get(key)
        if not theirs or theirs.size != ours.size or theirs.modified < wanted[key].stat().st_ctime:
            bucket.upload(key, wanted[key])

    with ThreadPoolExecutor(8) as pool:
        for _ in track(pool.map(send, wanted), f"Uploading {path.name}", len(wanted)):
            pass
        list(pool.map(bucket.delete, present.keys() - wanted.keys()))
    return f"{bucket.location}/{name_under(root, path)}".rstrip("/")
