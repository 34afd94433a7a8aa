"""The report's pictures of the footage, each as a `data:` URI, and taking them out of a page again."""

import base64
import io
import re
from collections.abc import Mapping

import numpy as np
from PIL import Image, ImageFilter

from relens.data.drawing import drawn
from relens.data.pictures import Picture
from relens.data.snapshot import Snapshot
from relens.inference.runtime import ExportedModel, Outputs

_CANDIDATES, _SHOWN, _CELL = 12, 3, 8


def before_and_after(snapshot: Snapshot, models: Mapping[str, ExportedModel]) -> tuple[list[list[str]], list[str]]:
    """The frames in which the last model finds most, with a column for each model; and the first's heat maps."""
    last = list(models.values())[-1]
    counts = {one: len(last.detect(snapshot.picture(one, last.card.size))) for one in snapshot.spread(_CANDIDATES)}
    rows: list[list[str]] = []
    heat = []
    for index in sorted(counts, key=lambda one: -counts[one])[:_SHOWN]:
        row = []
        for model in models.values():
            picture = snapshot.picture(index, model.card.size)
            (outputs,) = model.infer([picture])
            row.append(_uri(drawn(picture, model.boxes(picture, outputs), model.card.classes)))
            if not rows and model.card.task == "detect":
                heat.append(_uri(_heat_map(picture, outputs)))
        rows.append(row)
    return rows, heat


def without_pictures(page: bytes) -> bytes:
    return re.sub(rb'<section id="pictures">.*?</section>', b"", page, flags=re.DOTALL)


def _heat_map(picture: Picture, outputs: Outputs) -> Image.Image:
    """The best score of any box over each place, before thresholds and suppression."""
    from matplotlib import colormaps

    xyxy, scores = (outputs[0] / _CELL).clip(0, 1e4).round().astype(int), outputs[1].max(axis=1)
    heat = np.zeros([max(1, side // _CELL) for side in picture.image.size[::-1]])
    for index in np.argsort(scores)[-1000:]:
        left, top, right, bottom = xyxy[index]
        heat[top:bottom, left:right] = scores[index]
    colours = Image.fromarray(colormaps["inferno"](heat, bytes=True)[..., :3]).resize(picture.image.size)
    return Image.blend(picture.image.convert("L").convert("RGB"), colours.filter(ImageFilter.GaussianBlur(3)), 0.65)


def _uri(image: Image.Image) -> str:
    data = io.BytesIO()
    image.save(data, "JPEG", quality=80)
    return f"data:image/jpeg;base64,{base64.b64encode(data.getvalue()).decode()}"
