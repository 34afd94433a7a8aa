"""Options that several commands share."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

if TYPE_CHECKING:
    from relens.config import Config

_TIMES = "since", "until", "exclude"
CameraName = Annotated[str, Argument(metavar="CAMERA", help="The camera's name.")]
StorePath = Annotated[str, Option("--store", envvar="RELENS_STORE", metavar="PATH", help="A folder, or an s3:// URI.")]
AsJson = Annotated[bool, Option("--json", help="Print one JSON object.")]
Source = Annotated[str, Option("--source", metavar="PATH", help="Labelled images, from any camera.")]
Footage = Annotated[list[str], Option("--footage", metavar="PATH", help="The camera's images or video. Repeatable.")]
Preset = Annotated[str | None, Option("--preset", metavar="cpu|gpu", help="By default it follows the hardware.")]
ConfigFile = Annotated[Path | None, Option("--config", metavar="FILE", help="A YAML file of settings.")]
Settings = Annotated[list[str] | None, Option("--set", metavar="KEY=VALUE", help="One setting. Repeatable.")]
VersionNumber = Annotated[int | None, Option("--version", metavar="N", help="By default, the served version.")]
Holdout = Annotated[
    str | None, Option("--holdout", metavar="PATH", help="Labelled frames of the camera, for the gate.")
]
Method = Annotated[str | None, Option("--method", metavar="auto|dab|dagtl|source-only", help="By default, auto.")]
Labeller = Annotated[
    str | None,
    Option("--labeller", metavar="MODEL", help="A transformers detector's hub name or folder, or Ultralytics' ONNX."),
]
Baseline = Annotated[str | None, Option("--baseline", metavar="MODEL", help="The same. The new model must beat it.")]
Since = Annotated[str | None, Option("--since", metavar="TIME", help="Only footage from this date, time or age on.")]
Until = Annotated[str | None, Option("--until", metavar="TIME", help="Only footage from before this.")]
Exclude = Annotated[
    list[str] | None, Option("--exclude", metavar="START/END", help="Footage to leave out. Repeatable.")
]
FromSource = Annotated[bool, Option("--from-source", help="Start again, as for a camera that has been moved.")]
NoPromote = Annotated[bool, Option("--no-promote", help="Leave a model that passes for a person to promote.")]
_KFP_HOST = Option("--kfp-host", envvar="RELENS_KFP_HOST", metavar="URL", help="The Kubeflow Pipelines API.")
KfpHost = Annotated[str | None, _KFP_HOST]
NeededKfpHost = Annotated[str, _KFP_HOST]


def run_config(given: dict[str, Any], on_cluster: bool) -> "Config":
    """The config that the options of `adapt` and `schedule` ask for. `given` has each option by its name."""
    from relens.config import load_config
    from relens_pipeline.parameters import task_of

    named: list[dict[str, Any]] = [
        {"labeller": {"model": given["labeller"]}} if given["labeller"] else {},
        {"gate": {"baseline": given["baseline"]}} if given["baseline"] else {},
        {"data": {key: list(value) if key == "exclude" else value for key in _TIMES if (value := given.get(key))}},
        {"from_source": True} if given["from_source"] else {},
        {"promote": False} if given["no_promote"] else {},
    ]
    settings = [*(given["settings"] or []), *named]
    return load_config(
        given["preset"], given["config"], settings, given["method"], task_of(given["source"]), on_cluster
    )
