"""Each camera's state, as `relens status` and the server's metrics show it."""

from datetime import datetime

from relens.errors import NotFoundError
from relens.store.registry import Camera
from relens.store.status import Status, report_key, status_key
from relens.store.store import Store


class CameraStatus(Status):
    camera: str
    version: int | None = None
    created: datetime | None = None
    """When the served version was made."""
    pinned: bool = False


def camera_status(store: Store, name: str) -> CameraStatus:
    camera, status = Camera(store, name), store.get(status_key(name), Status) or Status()
    found, service = CameraStatus(camera=name, **dict(status)), camera.service()
    if service.stack:
        found.version, found.pinned = service.stack[-1], service.pinned
        found.created = camera.version(found.version).created
    return found


def last_report(store: Store, name: str) -> bytes:
    run = camera_status(store, name).judged_run
    if not (run and (page := store.read(report_key(run)))):
        raise NotFoundError(f"The store has no report for the camera {name!r}.")
    return page


def fleet_status(store: Store) -> list[CameraStatus]:
    """Of every camera that has had a run."""
    return [camera_status(store, name) for name in sorted({*store.names("status"), *store.names("served")})]
