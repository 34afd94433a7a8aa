"""The commands for a fleet of cameras."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from relens.store import DEFAULT_STORE
from relens_pipeline.cli.options import AsJson, KfpHost
from relens_pipeline.cli.schedule import HEADER, row_of
from relens_pipeline.cli.terminal import REFUSED, session, show, table

app = typer.Typer(help="Run or schedule every camera in a file.", no_args_is_help=True, rich_markup_mode=None)
FleetFile = Annotated[Path, Argument(metavar="FILE", help="The fleet's YAML file.")]
FleetStore = Annotated[
    str | None, Option("--store", envvar="RELENS_STORE", metavar="PATH", help="In place of the file's store.")
]


@app.command()
def run(
    file: FleetFile = Path("fleet.yaml"), kfp_host: KfpHost = None, store: FleetStore = None, as_json: AsJson = False
) -> None:
    """Run every camera now, the stalest first."""
    with session(as_json):
        from relens_pipeline.fleet.actions import Failed, run_fleet
        from relens_pipeline.fleet.file import read_fleet

        fleet = read_fleet(file)
        results = run_fleet(fleet, store or fleet.store or DEFAULT_STORE, kfp_host or fleet.kfp_host)
    rows = [(one.camera, one.error if isinstance(one, Failed) else one.headline) for one in results]
    show({"cameras": results}, as_json, table(rows))
    ended = [one for one in results if not isinstance(one, Failed)]
    raise typer.Exit(1 if len(ended) < len(results) else REFUSED * any(one.refused for one in ended))


@app.command()
def apply(
    file: FleetFile = Path("fleet.yaml"),
    dry_run: Annotated[bool, Option("--dry-run", help="Show the schedules, and change nothing.")] = False,
    kfp_host: KfpHost = None,
    store: FleetStore = None,
    as_json: AsJson = False,
) -> None:
    """Give every camera its schedule on the cluster."""
    with session(as_json):
        from relens_pipeline.fleet.actions import Failed, apply_fleet
        from relens_pipeline.fleet.file import read_fleet

        fleet = read_fleet(file)
        results = apply_fleet(fleet, store or fleet.store or DEFAULT_STORE, kfp_host or fleet.kfp_host, dry_run)
    rows = [(*row_of(one), one.change or "dry run") for one in results if not isinstance(one, Failed)]
    failures = [f"{one.camera}: {one.error}" for one in results if isinstance(one, Failed)]
    show({"cameras": results}, as_json, [*table([(*HEADER, ""), *rows]), *failures])
    raise typer.Exit(int(bool(failures)))
