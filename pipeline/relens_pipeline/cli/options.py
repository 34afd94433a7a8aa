"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

CameraName = Annotated[str, Argument(metavar="CAMERA", help="The camera's name.")]
StorePath = Annotated[str, Option("--store", envvar="RELENS_STORE", metavar="PATH", help="The store's folder.")]
AsJson = Annotated[bool, Option("--json", help="Print one JSON object.")]
Source = Annotated[str, Option("--source", metavar="PATH", help="Labelled images: COCO, or class folders.")]
Footage = Annotated[list[str], Option("--footage", metavar="PATH", help="The camera's images or video. Repeatable.")]
Preset = Annotated[str | None, Option("--preset", metavar="cpu|gpu", help="By default it follows the hardware.")]
ConfigFile = Annotated[Path | None, Option("--config", metavar="FILE", help="A YAML file of settings.")]
Settings = Annotated[list[str] | None, Option("--set", metavar="KEY=VALUE", help="One setting. Repeatable.")]
VersionNumber = Annotated[int | None, Option("--version", metavar="N", help="By default, the served version.")]
