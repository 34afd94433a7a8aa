"""Retraining on a schedule, as KFP's recurring runs. A camera has at most one."""

from datetime import datetime, timedelta
from typing import Any, Literal

from pydantic import BaseModel
from pydantic_core import from_json, to_json

from relens.digests import digest
from relens.errors import InputError, NotFoundError
from relens.steps.run import Request
from relens.store.backend import is_remote
from relens.store.registry import check_camera_name
from relens.store.store import Store
from relens_pipeline.cluster.cron import kfp_cron, next_firings
from relens_pipeline.cluster.host import Host
from relens_pipeline.cluster.submit import check_store
from relens_pipeline.cluster.uploads import on_the_cluster
from relens_pipeline.parameters import parameters_of

_PREFIX = "relens "


class Schedule(BaseModel):
    camera: str
    cron: str
    timezone: str
    kfp_cron: str
    next: list[datetime]
    paused: bool = False
    change: Literal["created", "replaced", "unchanged"] | None = None


def schedule(kfp_host: str, request: Request, cron: str, timezone: str, store: str) -> Schedule:
    """Make the request on this schedule from now on."""
    plan = planned(request, store, cron, timezone)
    return put_schedule(Host(kfp_host, request.config.cluster), Store(store, create=True), request, plan)


def planned(request: Request, store: str, cron: str, timezone: str, later: timedelta = timedelta()) -> Schedule:
    """Checks all that can be checked without a cluster."""
    check_store(store)
    if local := [path for path in request.footage if not is_remote(path)]:
        raise InputError(f"A cluster would never see {local[0]} change; a schedule's footage must be an s3:// URI.")
    sent = kfp_cron(cron, timezone, later)
    camera = check_camera_name(request.camera)
    return Schedule(camera=camera, cron=cron, timezone=timezone, kfp_cron=sent, next=next_firings(sent, timezone))


def put_schedule(host: Host, store: Store, request: Request, schedule: Schedule) -> Schedule:
    """Create it, or replace the camera's if that differs. One that was paused stays so."""
    parameters, pipeline = parameters_of(store, on_the_cluster(store, request)), host.pipeline()
    account = host.cluster.service_account
    about = {"cron": schedule.cron, "timezone": schedule.timezone}
    description = to_json(
        about | {"digest": digest(to_json([parameters, pipeline, account, schedule.kfp_cron]))}
    ).decode()
    existing = _recurring(host, schedule.camera)
    same = [one for one in existing if one.description == description][:1]
    paused, experiment = any(map(_is_paused, existing)), host.experiment()
    with host.calling():
        if not same:  # Before the old one goes, so that a failure leaves the camera with a schedule.
            host.client.create_recurring_run(
                experiment,
                _PREFIX + schedule.camera,
                description,
                cron_expression=schedule.kfp_cron,
                max_concurrency=1,
                no_catchup=True,
                params=parameters,
                enabled=not paused,
                service_account=account,
                **pipeline,
            )
        for one in existing:
            if one not in same:
                host.client.delete_recurring_run(one.recurring_run_id)
    return schedule.model_copy(
        update={"paused": paused, "change": "unchanged" if same else "replaced" if existing else "created"}
    )


def list_schedules(host: Host) -> list[Schedule]:
    schedules = []
    for one in _recurring(host):
        about, sent = from_json(one.description), one.trigger.cron_schedule.cron
        upcoming = [] if _is_paused(one) else next_firings(sent, about["timezone"])
        camera = one.display_name.removeprefix(_PREFIX)
        schedules.append(Schedule(camera=camera, kfp_cron=sent, next=upcoming, paused=_is_paused(one), **about))
    return sorted(schedules, key=lambda one: one.camera)


def change_schedule(host: Host, camera: str, action: Literal["pause", "resume", "delete"]) -> None:
    if not (found := _recurring(host, camera)):
        raise NotFoundError(f"The camera {camera!r} has no schedule.")
    verb = {"pause": "disable", "resume": "enable", "delete": "delete"}[action]
    with host.calling():
        for one in found:
            getattr(host.client, f"{verb}_recurring_run")(one.recurring_run_id)


def _recurring(host: Host, camera: str | None = None) -> list[Any]:
    found = host.paged(host.client.list_recurring_runs, "recurring_runs", namespace=host.namespace or None)
    ours = [
        one for one in found if one.display_name.startswith(_PREFIX) and (one.description or "").startswith('{"cron"')
    ]
    return [one for one in ours if camera in (None, one.display_name.removeprefix(_PREFIX))]


def _is_paused(recurring: Any) -> bool:
    return recurring.status == "DISABLED"
