"""The Open Inference Protocol, as KServe and tritonclient speak it. A camera is a model."""

import base64
import importlib.metadata
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Request
from pydantic import BaseModel, Field, ValidationError

from relens.errors import InputError, first_problem
from relens_serving.service import Service
from relens_serving.uploads import limited

_JSON_LENGTH = "inference-header-content-length"
_OUTPUTS = {"boxes": ("FP32", [-1, 4]), "scores": ("FP32", [-1]), "labels": ("BYTES", [-1])}
_EXAMPLE = {"inputs": [{"name": "image", "datatype": "BYTES", "shape": [1], "data": ["BASE64"]}]}
_BODY = {"requestBody": {"required": True, "content": {"application/json": {"schema": {"example": _EXAMPLE}}}}}


class _Input(BaseModel):
    name: Literal["image"]
    datatype: Literal["BYTES"]
    shape: list[Literal[1]]
    data: tuple[str] | None = None


class _Output(BaseModel):
    name: Literal["boxes", "scores", "labels"]


class _Parameters(BaseModel):
    min_score: Annotated[float, Field(ge=0, le=1)] | None = None


class _Request(BaseModel):
    id: str | None = None
    inputs: tuple[_Input]
    outputs: list[_Output] | None = None
    parameters: _Parameters | None = None


def health_routes() -> APIRouter:
    router = APIRouter(prefix="/v2/health", tags=["Open Inference Protocol"])

    @router.get("/live")
    async def live() -> dict[str, bool]:
        return {"live": True}

    @router.get("/ready")
    async def ready() -> dict[str, bool]:
        """True while the store is down too, because loaded models keep serving."""
        return {"ready": True}

    return router


def model_routes(service: Service) -> APIRouter:
    router = APIRouter(prefix="/v2", tags=["Open Inference Protocol"])

    @router.get("")
    async def server_metadata() -> dict[str, Any]:
        return {"name": "relens", "version": importlib.metadata.version("relens"), "extensions": ["binary_tensor_data"]}

    @router.get("/models/{camera}")
    @router.get("/models/{camera}/versions/{version}")
    async def model_metadata(camera: str, version: int | None = None) -> dict[str, Any]:
        served = await service.model(camera, version)
        return {
            "name": camera,
            "versions": [str(served.version)],
            "platform": "onnx_onnxv1",
            "inputs": [{"name": "image", "datatype": "BYTES", "shape": [1]}],
            "outputs": [{"name": name, "datatype": kind, "shape": shape} for name, (kind, shape) in _OUTPUTS.items()],
        }

    @router.get("/models/{camera}/ready")
    @router.get("/models/{camera}/versions/{version}/ready")
    async def model_ready(camera: str, version: int | None = None) -> dict[str, Any]:
        await service.model(camera, version)
        return {"name": camera, "ready": True}

    @router.post("/models/{camera}/infer", openapi_extra=_BODY)
    @router.post("/models/{camera}/versions/{version}/infer", openapi_extra=_BODY)
    async def infer(request: Request, camera: str, version: int | None = None) -> dict[str, Any]:
        """The input `image` is one encoded image: a binary tensor, or base64 in `data`."""
        service.workers.check_room()
        asked, image = _parsed(await limited(request).body(), request.headers.get(_JSON_LENGTH))
        served = await service.model(camera, version)
        boxes = (await service.infer(served, image, asked.parameters.min_score if asked.parameters else None)).boxes
        data = {
            "boxes": [value for box in boxes for value in box.xyxy],
            "scores": [box.score for box in boxes],
            "labels": [box.label for box in boxes],
        }
        outputs = [
            {"name": name, "datatype": kind, "shape": [len(boxes), *shape[1:]], "data": data[name]}
            for name, (kind, shape) in _OUTPUTS.items()
            if not asked.outputs or any(one.name == name for one in asked.outputs)
        ]
        return {"model_name": camera, "model_version": str(served.version), "id": asked.id or "", "outputs": outputs}

    return router


def _parsed(body: bytes, json_length: str | None) -> tuple[_Request, bytes]:
    try:
        end = len(body) if json_length is None else int(json_length)
        asked, binary = _Request.model_validate_json(body[:end]), body[end:]
        if data := asked.inputs[0].data:
            return asked, base64.b64decode(data[0])
    except ValidationError as error:
        raise InputError(f"the request needs one BYTES input called image ({first_problem(error)})") from None
    except ValueError:
        raise InputError(f"the image is not base64, or {_JSON_LENGTH} is not a number") from None
    if len(binary) < 4 or int.from_bytes(binary[:4], "little") != len(binary) - 4:
        raise InputError("the input has neither data nor one whole binary tensor")
    return asked, binary[4:]
