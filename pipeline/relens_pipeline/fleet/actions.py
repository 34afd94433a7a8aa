"""Running a fleet, and scheduling it. The stalest camera goes first, and one that fails stops no other."""

import multiprocessing
import os
import signal
import sys
from datetime import timedelta
from typing import TYPE_CHECKING

from pydantic import BaseModel

from relens.errors import InputError, NotFoundError, RelensError
from relens.failures import Failure
from relens.progress import as_part_of, note
from relens.steps.outcome import Outcome
from relens.steps.run import new_run_id
from relens.store.store import Store
from relens.upkeep.status import fleet_status
from relens_components.processes import die_with_parent
from relens_pipeline.fleet.file import Fleet
from relens_pipeline.parameters import request_of
from relens_pipeline.runs import adapt, recorded

if TYPE_CHECKING:
    from relens_pipeline.cluster.schedules import Schedule


class Failed(BaseModel):
    camera: str
    error: str


def stalest_first(fleet: Fleet, store: str) -> list[str]:
    """By when a run last ended without failing."""
    try:
        ended = {one.camera: one.finished.timestamp() for one in fleet_status(Store(store)) if one.finished}
    except NotFoundError:
        ended = {}
    return sorted(fleet.cameras, key=lambda name: ended.get(name, 0))


def run_fleet(fleet: Fleet, store: str, kfp_host: str | None = None) -> list[Outcome | Failed]:
    location = Store(store, create=True).location
    work = [(fleet, name, location, kfp_host) for name in stalest_first(fleet, location)]
    # Leaving the pool sends each process SIGTERM, which ends its run as it would end a command's.
    with multiprocessing.get_context("spawn").Pool(fleet.parallel, _start_process, [os.getpid()]) as pool:
        return pool.starmap(_run_camera, work, chunksize=1)


def apply_fleet(fleet: Fleet, store: str, kfp_host: str | None, dry_run: bool = False) -> "list[Schedule | Failed]":
    """Each group of `fleet.parallel` cameras fires `fleet.minutes_apart` after the one before."""
    from relens_pipeline.cluster.host import Host
    from relens_pipeline.cluster.schedules import planned, put_schedule

    if not (kfp_host or dry_run):
        raise InputError("A schedule needs a KFP host; give --kfp-host, or kfp_host in the fleet's file.")
    results: list[Schedule | Failed] = []
    for number, name in enumerate(stalest_first(fleet, store)):
        camera, later = fleet.cameras[name], timedelta(minutes=number // fleet.parallel * fleet.minutes_apart)
        try:
            if not camera.cron:
                raise InputError("The fleet's file gives no cron for it.")
            config = fleet.config_of(name, on_cluster=True)
            request = request_of(name, camera.source or "", camera.footage, camera.holdout, config)
            schedule = planned(request, store, camera.cron, camera.timezone or "UTC", later)
            if kfp_host and not dry_run:
                schedule = put_schedule(Host(kfp_host, config.cluster), Store(store, create=True), request, schedule)
            results.append(schedule)
        except RelensError as error:
            results.append(Failed(camera=name, error=str(error)))
    return results


def _start_process(parent: int) -> None:
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    os.setpgid(0, 0)
    die_with_parent(parent)


def _run_camera(fleet: Fleet, name: str, store: str, kfp_host: str | None) -> Outcome | Failed:
    camera = fleet.cameras[name]
    with as_part_of(name):
        try:
            with recorded(store, new_run_id(), name):
                config = fleet.config_of(name, bool(kfp_host))
            outcome = adapt(name, camera.source or "", camera.footage, camera.holdout, config, store, kfp_host)
        except Exception as error:
            note(message := Failure.of(error, "The run").message)
            return Failed(camera=name, error=message)
        note(outcome.headline)
        return outcome
