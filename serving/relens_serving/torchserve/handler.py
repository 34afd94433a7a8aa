"""The handler inside a `.mar`. It runs the code of our own server, which the archive carries."""

import json
from pathlib import Path
from typing import Any

from relens.data.pictures import Picture, decode
from relens.errors import InputError, TooLargeError
from relens.inference.engines import has_cuda
from relens.inference.runtime import ExportedModel, Outputs


class Handler:
    def initialize(self, context: Any) -> None:
        about = context.manifest["model"]
        file = Path(context.system_properties["model_dir"], about["serializedFile"])
        self._about = {"camera": about["modelName"], "version": int(about["modelVersion"])}
        self._model = ExportedModel(file.read_bytes(), cuda=has_cuda())

    def handle(self, requests: list[dict[str, Any]], context: Any) -> list[str]:
        """An exception would fail the whole batch, so a bad image gets its own status."""
        replies: list[dict[str, Any]] = [{} for _ in requests]
        pictures = {}
        for index, request in enumerate(requests):
            context.set_response_content_type(index, "application/json")
            body = request.get("image") or request.get("data") or request.get("body") or b""
            try:
                pictures[index] = decode(
                    bytes(body) if isinstance(body, bytes | bytearray) else b"?", self._model.card.size
                )
            except InputError as error:
                context.set_response_status(413 if isinstance(error, TooLargeError) else 400, "Bad image", index)
                replies[index] = {"error": str(error)}
        for (index, picture), outputs in zip(pictures.items(), self._model.infer(list(pictures.values())), strict=True):
            replies[index] = (
                self._about | {"width": picture.width, "height": picture.height} | self._found(picture, outputs)
            )
        return list(map(json.dumps, replies))

    def _found(self, picture: Picture, outputs: Outputs) -> dict[str, Any]:
        boxes = self._model.boxes(picture, outputs)
        if self._model.card.task == "classify":
            return {"label": boxes[0].label, "score": boxes[0].score, "scores": self._model.classes(outputs)}
        return {"detections": [{"label": box.label, "score": box.score, "box": box.xyxy} for box in boxes]}
