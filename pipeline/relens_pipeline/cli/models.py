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
    help="List, promote, roll back and export a camera's models.", no_args_is_help=True, rich_markup_mode=None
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
                (str(version.number), created, version.method, figure, verdict.outcome if verdict else "-", state)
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
    """Serve the version that was served before this one."""
    with session(as_json):
        number = _camera(store, camera).roll_back()
    _show_served(camera, number, as_json)


@app.command()
def export(
    camera: CameraName,
    out: Annotated[Path | None, Option(metavar="FILE", help="By default, CAMERA-vN.onnx.")] = None,
    version: VersionNumber = None,
    store: StorePath = DEFAULT_STORE,
    as_json: AsJson = False,
) -> None:
    """Write a version's ONNX file."""
    with session(as_json):
        opened = _camera(store, camera)
        chosen = opened.version(version)
        out = out or Path(f"{camera}-v{chosen.number}.onnx")
        check_writable(out)
        out.write_bytes(opened.store.blob(chosen.checksum))
    show({"camera": camera, "version": chosen.number, "out": out}, as_json, [f"Wrote {out}"])


def _camera(store: str, name: str) -> "Camera":
    from relens.store.folder import Store
    from relens.store.registry import Camera

    return Camera(Store(store), name).existing()


def _show_served(camera: str, version: int, as_json: bool) -> None:
    show({"camera": camera, "version": version}, as_json, [f"Version {version} of {camera} is served."])
