"""The commands for scheduled retraining."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer
from typer import Option
from typer.core import TyperGroup

from relens.store import DEFAULT_STORE
from relens_pipeline.cli import options
from relens_pipeline.cli.options import AsJson, CameraName, ConfigFile, Footage, Preset, Settings, Source, StorePath
from relens_pipeline.cli.terminal import session, show, table

if TYPE_CHECKING:
    from relens_pipeline.cluster.host import Host
    from relens_pipeline.cluster.schedules import Schedule


class _CreateByDefault(TyperGroup):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        named = not args or args[0] in (*self.commands, "--help")
        return super().parse_args(ctx, args if named else ["create", *args])


app = typer.Typer(
    cls=_CreateByDefault,
    help="Retrain on a schedule: relens schedule CAMERA --cron ... is short for relens schedule create.",
    no_args_is_help=True,
    rich_markup_mode=None,
)


@app.command()
def create(
    camera: CameraName,
    source: Source,
    footage: Footage,
    cron: Annotated[str, Option(metavar="LINE", help="Five fields, as in '0 2 * * *'.")],
    timezone: Annotated[str, Option(metavar="ZONE", help="Of the cron line, as in Europe/Berlin.")] = "UTC",
    holdout: options.Holdout = None,
    method: options.Method = None,
    labeller: options.Labeller = None,
    baseline: options.Baseline = None,
    since: options.Since = None,
    until: options.Until = None,
    exclude: options.Exclude = None,
    from_source: options.FromSource = False,
    no_promote: options.NoPromote = False,
    preset: Preset = None,
    config: ConfigFile = None,
    settings: Settings = None,
    kfp_host: options.KfpHost = None,
    store: StorePath = DEFAULT_STORE,
    as_json: AsJson = False,
) -> None:
    """Create the camera's schedule, or replace it."""
    given = dict(locals())
    with session(as_json):
        from relens.errors import InputError
        from relens_pipeline.parameters import request_of

        if not kfp_host:
            raise InputError("A schedule needs --kfp-host. With no cluster, put relens adapt in your crontab.")
        request = request_of(camera, source, footage, holdout, options.run_config(given, on_cluster=True))
        from relens_pipeline.cluster.schedules import schedule

        made = schedule(kfp_host, request, cron, timezone, store)
    firings = [f"  {one:%a %Y-%m-%d %H:%M %Z}" for one in made.next]
    paused = ["It is paused; relens schedule resume starts it."] * made.paused
    show(made, as_json, [f"The schedule of {camera} is {made.change}. It next fires at:", *firings, *paused])


@app.command("list")
def list_(
    kfp_host: options.NeededKfpHost, config: ConfigFile = None, settings: Settings = None, as_json: AsJson = False
) -> None:
    """List the schedules."""
    with session(as_json):
        host = _host(kfp_host, config, settings)
        from relens_pipeline.cluster.schedules import list_schedules

        schedules = list_schedules(host)
    show({"schedules": schedules}, as_json, table([HEADER, *map(row_of, schedules)]))


HEADER = "camera", "cron", "time zone", "next"


def row_of(schedule: "Schedule") -> tuple[str, ...]:
    upcoming = "paused" if schedule.paused else f"{schedule.next[0]:%Y-%m-%d %H:%M}"
    return schedule.camera, schedule.cron, schedule.timezone, upcoming


def _changing(action: Literal["pause", "resume", "delete"]) -> Callable[..., None]:
    def command(
        camera: CameraName,
        kfp_host: options.NeededKfpHost,
        config: ConfigFile = None,
        settings: Settings = None,
        as_json: AsJson = False,
    ) -> None:
        with session(as_json):
            host = _host(kfp_host, config, settings)
            from relens_pipeline.cluster.schedules import change_schedule

            change_schedule(host, camera, action)
        show({"camera": camera, "action": action}, as_json, [f"The schedule of {camera} is {action}d."])

    return command


def _host(url: str, config: Any, settings: list[str] | None) -> "Host":
    from relens.config import load_config
    from relens_pipeline.parameters import require_pipeline_extra

    require_pipeline_extra()
    from relens_pipeline.cluster.host import Host

    return Host(url, load_config("cpu", config, settings or []).cluster)


app.command("pause", help="Pause a camera's schedule.")(_changing("pause"))
app.command("resume", help="Resume a camera's schedule.")(_changing("resume"))
app.command("delete", help="Delete a camera's schedule.")(_changing("delete"))
