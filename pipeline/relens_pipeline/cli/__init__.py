"""The `relens` command. Commands import what they need when they run, so that help is instant."""

import signal
import sys

import typer

from relens_pipeline.cli import data, fleet, models, running, schedule, serving, upkeep

app = typer.Typer(
    help="Adapt a vehicle detector to a new camera from its unlabelled footage.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for command in (
    *(running.demo, running.adapt, running.score, serving.serve, serving.predict, serving.suggest),
    *(data.inspect, data.evaluate, upkeep.status, upkeep.report, upkeep.prune, upkeep.doctor),
):
    app.command()(command)
app.command("compile")(running.compile_)
app.add_typer(models.app, name="models")
app.add_typer(schedule.app, name="schedule")
app.add_typer(fleet.app, name="fleet")


def main() -> None:
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))  # Unwinds, which ends a run's steps.
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    app()
