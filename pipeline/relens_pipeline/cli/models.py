"""The commands for a camera's model versions."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Option

from relens.store import DEFAULT_STORE
from relens_pipeline.cli.options import AsJson, CameraName, StorePath, VersionNumber
from relens_pipeline.cli.terminal import check_writable, session, show, table

if TYPE_CHECKING:
    from relens.store.registry import Camera

app = typer.Typer(
    help="List, show, promote, roll back and export a camera's models.", no_args_is_help=True, rich_markup_mode=None
)


@app.command("list")
def list_(camera: CameraName, store: StorePath = DEFAULT_STORE, as_json: AsJson = False) -> None:
    """List the camera's versions, with the latest verdict on each."""
    with session(as_json):
        from relens.evaluation.gate import points

        opened = _camera(store, camera)
        served, rows, versions = opened.served(), [("version", "created", "method", "holdout", "verdict", "")], []
        for version in opened.versions():
            verdict = opened.verdict(version.number)
            versions.append(version.model_dump() | {"served": version == served, "verdict": verdict})
            measured = [] if verdict is None else [("mAP50", verdict.map50), ("accuracy", verdict.accuracy)]
            figure = "".join(f"{points(value)} {name}" for name, value in measured if value is not None) or "-"
            created, state = f"{version.created:%Y-%m-%d %H:%M} UTC", "served" if version == served else ""
            rows.append(
                (
                    str(version.number),
                    created,
                    version.lineage.method,
                    figure,
                    verdict.outcome if verdict else "-",
                    state,
                )
            )
    show({"camera": camera, "served": served and served.number, "versions": versions}, as_json, table(rows))


@app.command()
def promote(
    camera: CameraName,
    version: Annotated[int | None, Option(metavar="N", help="By default, the newest version.")] = None,
    force: Annotated[bool, Option("--force", help="Serve it although no verdict allows it.")] = False,
    store: StorePath = DEFAULT_STORE,
    as_json: AsJson = False,
) -> None:
    """Serve a version that passed the gate against the model that is served now."""
    with session(as_json):
        opened = _camera(store, camera)
        number = opened.versions()[-1].number if version is None else version
        opened.promote(number, force=force)
    _show_served(camera, number, as_json)


@app.command()
def rollback(camera: CameraName, store: StorePath = DEFAULT_STORE, as_json: AsJson = False) -> None:
    """Serve the version that was served before this one, and pin the camera to it."""
    with session(as_json):
        number = _camera(store, camera).roll_back()
    _show_served(camera, number, as_json, " No run will replace it until relens models unpin.")


@app.command()
def unpin(camera: CameraName, store: StorePath = DEFAULT_STORE, as_json: AsJson = False) -> None:
    """Let runs promote again after a rollback."""
    with session(as_json):
        number = _camera(store, camera).unpin()
    _show_served(camera, number, as_json, " A run that passes the gate may replace it.")


@app.command("show")
def show_(
    camera: CameraName, version: VersionNumber = None, store: StorePath = DEFAULT_STORE, as_json: AsJson = False
) -> None:
    """Show a version's lineage: its snapshots, config, code version and verdict."""
    with session(as_json):
        import yaml
        from pydantic_core import to_jsonable_python

        opened = _camera(store, camera)
        chosen = opened.version(version)
        about = to_jsonable_python({"camera": camera, "verdict": opened.verdict(chosen.number), **dict(chosen)})
    show(about, as_json, yaml.safe_dump(about, sort_keys=False, allow_unicode=True, width=120).splitlines())


@app.command()
def export(
    camera: CameraName,
    out: Annotated[Path | None, Option(metavar="FILE", help="By default, CAMERA-vN.onnx or .mar.")] = None,
    format: Annotated[str, Option(metavar="onnx|onnx-int8|torchserve")] = "onnx",
    version: VersionNumber = None,
    store: StorePath = DEFAULT_STORE,
    as_json: AsJson = False,
) -> None:
    """Write a version as an ONNX file, or as a TorchServe archive with its config."""
    with session(as_json):
        from relens_serving import export as exporting

        opened = _camera(store, camera)
        chosen = opened.version(version)
        out = out or Path(f"{camera}-v{chosen.number}{exporting.SUFFIXES.get(format)}")
        check_writable(out)
        files = exporting.export(opened, chosen, out, format)
    result = {"camera": camera, "version": chosen.number, "out": out, "files": files}
    show(result, as_json, [f"Wrote {file}" for file in files])


def _camera(store: str, name: str) -> "Camera":
    from relens.store.registry import Camera
    from relens.store.store import Store

    return Camera(Store(store), name).existing()


def _show_served(camera: str, version: int, as_json: bool, more: str = "") -> None:
    show({"camera": camera, "version": version}, as_json, [f"Version {version} of {camera} is served.{more}"])
