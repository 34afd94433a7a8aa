"""The `relens` command. Commands import what they need when they run, so that help is instant."""

import signal
import sys

import typer

from relens_pipeline.cli import data, models, running, serving

app = typer.Typer(
    help="Adapt a vehicle detector to a new camera from its unlabelled footage.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for command in running.demo, running.adapt, running.score, serving.serve, serving.predict, data.inspect, data.evaluate:
    app.command()(command)
app.command()(serving.suggest)
app.command("compile")(running.compile_)
app.add_typer(models.app, name="models")


def main() -> None:
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))  # Unwinds, which ends a run's steps.
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    app()
