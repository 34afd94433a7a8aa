"""Backbones from timm, and DAB's five sizes."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import timm
from timm.models.cspnet import model_cfgs

from relens.config import DAB_SIZES
from relens.errors import InputError

STRIDES = (8, 16, 32)
_CSP = "cs3darknet_focus_l"


def build_backbone(name: str, weights: Path | None) -> Any:
    """A module that returns the maps at `STRIDES`."""
    name, shape = (_CSP, _csp_shape(*DAB_SIZES[name])) if name in DAB_SIZES else (name.removeprefix("timm/"), {})
    if not timm.is_model(name):
        raise InputError(f"timm has no backbone {name!r}.")
    try:
        backbone: Any = timm.create_model(
            name,
            features_only=True,
            out_indices=(-3, -2, -1),
            pretrained=weights is not None,
            pretrained_cfg_overlay={"file": str(weights)} if weights else None,
            **shape,
        )
    except RuntimeError as error:
        raise InputError(f"timm cannot make feature maps from the backbone {name!r}: {error}") from None
    if tuple(backbone.feature_info.reduction()) != STRIDES:
        raise InputError(f"The backbone {name!r} does not end in maps at strides 8, 16 and 32.")
    return backbone


def _csp_shape(channels: int, depth: float) -> dict[str, Any]:
    """A CSP network whose stem has `channels`, which double at each stage, as in DAB's Table 7."""
    large = model_cfgs[_CSP]
    return {
        "stem": replace(large.stem, out_chs=channels),
        "stages": replace(
            large.stages,
            out_chs=tuple(channels << stage for stage in range(1, 5)),
            depth=tuple(round(blocks * depth) for blocks in large.stages.depth),
        ),
    }
