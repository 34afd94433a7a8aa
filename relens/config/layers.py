"""How a preset, a file and `--set` combine into one `Config`."""

import difflib
import functools
import importlib.util
import shutil
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import yaml
from pydantic import ValidationError

from relens.config.settings import Config, Section
from relens.errors import InputError, first_problem
from relens.inference.bundle import Task

PRESETS: dict[str, dict[str, Any]] = {
    "cpu": {},
    "gpu": {
        "data": {"frames": 2000},
        "source": {"steps": 8000, "batch": 32, "crop": 384},
        "train": {"steps": 3000, "batch": 32, "crop": 384},
    },
}
PAPER_METHODS: dict[str, Any] = {"train": {"source_share": 0.5, "learning_rate": 3e-4}}
"""`dab` and `dagtl` learn mostly from the source, and start near their best."""
CLASSIFIER: dict[str, Any] = {
    "data": {"frames": 5000, "burst": 1},
    "model": {"kind": "classifier", "backbone": "timm/resnet50.tv_in1k", "width": 512, "size": 256},
    "source": {"steps": 500, "batch": 64},
    "train": {"steps": 300, "batch": 32, "learning_rate": 0.002, "backbone_rate": 0.02},
    "dagtl": {"alignment": 0.8},
}
"""Takes the preset's place for a classifier."""


def load_config(
    preset: str | None = None,
    file: Path | None = None,
    settings: Iterable[str | dict[str, Any]] = (),
    method: str | None = None,
    task: Task = "detect",
    on_cluster: bool = False,
) -> Config:
    """The defaults, overlaid in turn by the preset, a YAML file, the settings and the method.

    A setting is `KEY=VALUE` or a nested dict. With no preset, it follows the hardware that will do the training.

    >>> load_config("cpu", settings=["train.steps=200"]).train.steps
    200
    """
    if preset and preset not in PRESETS:
        raise InputError(f"There is no preset {preset!r}; choose {' or '.join(PRESETS)}.")
    overlays = [read_yaml(file) if file else {}, *map(_read_setting, settings), {"method": method} if method else {}]
    asked = functools.reduce(_merged, overlays, Config().model_dump())
    classify = task == "classify" or (isinstance(asked["model"], dict) and asked["model"]["kind"] == "classifier")
    if not preset:
        cluster = asked["cluster"] if isinstance(asked["cluster"], dict) else {}
        elsewhere = on_cluster or cluster.get("scheduler") != "local"
        preset = "gpu" if (cluster.get("gpus") if elsewhere else gpu_count()) else "cpu"
    defaults = [
        PAPER_METHODS if asked["method"] in ("dab", "dagtl") else {},
        CLASSIFIER if classify else PRESETS[preset],
    ]
    values = functools.reduce(_merged, [*defaults, *overlays], Config().model_dump())
    try:
        return Config.model_validate(values)
    except ValidationError as error:
        problem = error.errors()[0]
        if problem["type"] != "extra_forbidden":
            raise InputError(f"Bad config value for {first_problem(error)}.") from None
        key, value = ".".join(map(str, problem["loc"])), problem["input"]
        while isinstance(value, dict) and value:
            inner, value = next(iter(value.items()))
            key += f".{inner}"
        close = difflib.get_close_matches(key, [name for name, _, _ in describe(Config())], n=1)
        raise InputError(f"Unknown config key {key!r}" + (f"; did you mean {close[0]!r}?" if close else ".")) from None


def describe(section: Section, prefix: str = "") -> Iterator[tuple[str, Any, str]]:
    """Each setting's dotted key, value and description."""
    for name, field in type(section).model_fields.items():
        value = getattr(section, name)
        if isinstance(value, Section):
            yield from describe(value, f"{prefix}{name}.")
        else:
            yield prefix + name, value, field.description or ""


def gpu_count() -> int:
    if not (shutil.which("nvidia-smi") and importlib.util.find_spec("torch")):
        return 0  # Spares a machine with no NVIDIA driver the import of torch.
    import torch

    return torch.cuda.device_count()


def read_yaml(file: Path) -> dict[str, Any]:
    try:
        values = _parse(file.read_bytes(), f"The config file {file}")
    except OSError as error:
        raise InputError(f"Cannot read the config file {file}: {error.strerror}.") from None
    if not isinstance(values, dict | None):
        raise InputError(f"The config file {file} must hold keys and values.")
    return values or {}


def _read_setting(setting: str | dict[str, Any]) -> dict[str, Any]:
    if isinstance(setting, dict):
        return setting
    key, equals, text = setting.partition("=")
    if not equals:
        raise InputError(f"The setting {setting!r} must have the form KEY=VALUE.")
    value = _parse(text, f"The value of {key}")
    for part in reversed(key.strip().split(".")):
        value = {part: value}
    return value


def _parse(text: str | bytes, what: str) -> Any:
    try:
        return yaml.safe_load(text)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise InputError(f"{what} is not valid YAML at line {line}: {error.problem}.") from None
    except yaml.YAMLError:
        raise InputError(f"{what} is not UTF-8 text.") from None


def _merged(base: dict[str, Any], overlay: dict[str, Any]) -> dict[str, Any]:
    merged = dict(base)
    for key, value in overlay.items():
        if isinstance(base.get(key), dict) and isinstance(value, dict | None):  # An empty section changes nothing.
            value = _merged(base[key], value or {})
        merged[key] = value
    return merged
