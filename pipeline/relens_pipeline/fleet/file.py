"""The fleet's file."""

from pathlib import Path
from typing import Annotated, Any

from pydantic import BeforeValidator, ConfigDict, Field, PositiveInt, ValidationError

from relens.config import Config, load_config
from relens.config.layers import read_yaml
from relens.config.settings import Section
from relens.errors import InputError, first_problem
from relens.store.backend import is_remote
from relens.store.registry import check_camera_name
from relens_pipeline.parameters import task_of


class _Shared(Section):
    """What the file gives for all cameras, and a camera for itself."""

    model_config = ConfigDict(coerce_numbers_to_str=True)
    source: str | None = None
    cron: str | None = None
    timezone: str | None = None
    preset: str | None = None
    config: dict[str, Any] = Field(default_factory=dict)


class FleetCamera(_Shared):
    footage: Annotated[list[str], BeforeValidator(lambda value: [value] if isinstance(value, str) else value)]
    holdout: str | None = None


class Fleet(_Shared):
    store: str | None = None
    kfp_host: str | None = None
    parallel: PositiveInt = 1
    minutes_apart: PositiveInt = 20
    cameras: dict[str, FleetCamera]

    def config_of(self, name: str, on_cluster: bool) -> Config:
        camera = self.cameras[name]
        task = task_of(camera.source or "")
        return load_config(camera.preset, None, [self.config, camera.config], None, task, on_cluster)


def read_fleet(file: Path) -> Fleet:
    """Each camera comes back with what it shares filled in, and with paths that were relative to the file."""

    def placed(path: str) -> str:
        return path if is_remote(path) else str(file.absolute().parent / Path(path).expanduser())

    try:
        fleet = Fleet.model_validate(read_yaml(file))
    except ValidationError as error:
        raise InputError(f"{file} is not a fleet ({first_problem(error)}).") from None
    cameras = {}
    for name, camera in fleet.cameras.items():
        values = {key: getattr(camera, key) or getattr(fleet, key) for key in ("source", "cron", "timezone", "preset")}
        if not values["source"]:
            raise InputError(f"{file} gives no source for the camera {name!r}.")
        values |= {"source": placed(values["source"]), "footage": list(map(placed, camera.footage))}
        values["holdout"] = camera.holdout and placed(camera.holdout)
        cameras[check_camera_name(name)] = camera.model_copy(update=values)
    return fleet.model_copy(update={"cameras": cameras, "store": fleet.store and placed(fleet.store)})
