"""A detector that Ultralytics exported to ONNX."""

import ast
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from relens.data.labels import Labels
from relens.data.pictures import Picture
from relens.errors import InputError
from relens.inference.engines import onnx_session
from relens.inference.preprocessing import PADDING
from relens.inference.suppression import suppress

_TYPES = {"tensor(float)": np.float32, "tensor(float16)": np.float16}


class UltralyticsModel:
    """The file gives [1, 4 + classes, N] before suppression, or [1, N, 6] after it."""

    def __init__(self, file: Path, min_score: float = 0) -> None:
        self._min_score = min_score
        try:
            self._session = onnx_session(str(file))
        except Exception as error:  # ONNX Runtime's errors share no other base.
            raise InputError(f"{file} is not an ONNX model that can be loaded ({error}).") from None
        about, self._input = self._session.get_modelmeta().custom_metadata_map, self._session.get_inputs()[0]
        try:
            self.classes = [str(name) for _, name in sorted(ast.literal_eval(about["names"]).items())]
            self._height, self._width = ast.literal_eval(about["imgsz"])
            self._suppressed = about.get("end2end") == "True" or ast.literal_eval(about.get("args", "{}")).get("nms")
        except (KeyError, ValueError, SyntaxError, TypeError, AttributeError):
            raise InputError(f"{file} lacks the names and imgsz that Ultralytics' export records.") from None
        if about.get("task", "detect") != "detect" or self._input.type not in _TYPES:
            raise InputError(f"{file} is not a floating-point model for Ultralytics' detect task.")
        shape = self._run(Image.new("RGB", (self._width, self._height))).shape
        if len(shape) != 2 or (shape[1] != 6 if self._suppressed else shape[0] != 4 + len(self.classes)):
            raise InputError(f"{file} gives {list(shape)} for an image, which is not the layout of a YOLO detector.")

    def label(self, picture: Picture) -> Labels:
        scaled = ImageOps.contain(picture.image, (self._width, self._height), Image.Resampling.BILINEAR)
        corner = (self._width - scaled.width) // 2, (self._height - scaled.height) // 2
        padded = Image.new("RGB", (self._width, self._height), (PADDING,) * 3)
        padded.paste(scaled, corner)
        output = self._run(padded)
        if self._suppressed:
            xyxy, scores = output[:, :4], np.eye(len(self.classes))[output[:, 5].astype(int)] * output[:, 4:5]
        else:
            centre, size, scores = np.split(output.T, [2, 4], axis=1)
            xyxy = np.hstack([centre - size / 2, centre + size / 2])
        (kept,) = np.nonzero(scores.max(axis=1) >= self._min_score)
        if not self._suppressed:
            kept = kept[suppress(xyxy[kept], scores[kept].max(axis=1), scores[kept].argmax(axis=1))]
        bounds = np.array([picture.width, picture.height] * 2)
        return Labels(((xyxy[kept] - corner * 2) * bounds / (scaled.size * 2)).clip(0, bounds), scores[kept])

    def _run(self, image: Image.Image) -> np.ndarray:
        pixels = (np.asarray(image).transpose(2, 0, 1)[None] / np.float32(255)).astype(_TYPES[self._input.type])
        batch = self._input.shape[0] if isinstance(self._input.shape[0], int) else 1
        return self._session.run(None, {self._input.name: pixels.repeat(batch, axis=0)})[0][0].astype(np.float32)
