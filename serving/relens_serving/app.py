"""The REST routes."""

import functools
import logging
import os
import secrets
import time
from collections.abc import Callable
from typing import Annotated, Any, TypeVar

import anyio
from fastapi import Depends, FastAPI, Query, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from pydantic import BaseModel
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from relens.data.pictures import Picture, decode
from relens.errors import InputError, NotFoundError, RelensError, TooLargeError
from relens.inference.bundle import Task
from relens.inference.runtime import ExportedModel
from relens.store.folder import Store
from relens.store.registry import served_versions
from relens_serving.catalogue import Catalogue
from relens_serving.metrics import Metrics
from relens_serving.uploads import OPENAPI_BODY, uploaded_image

_STATUS = {NotFoundError: 404, TooLargeError: 413, InputError: 400}
_Result = TypeVar("_Result")


class Detection(BaseModel):
    label: str
    score: float
    box: tuple[float, float, float, float]


class Seen(BaseModel):
    camera: str
    version: int
    width: int
    height: int


class Detections(Seen):
    detections: list[Detection]


class Classification(Seen):
    label: str
    score: float
    scores: dict[str, float]


class ServedCamera(BaseModel):
    camera: str
    version: int


class Cameras(BaseModel):
    cameras: list[ServedCamera]


class Problem(BaseModel):
    error: str


def create_app(store: Store, api_key: str | None = None) -> FastAPI:
    """With an `api_key`, every route but the API's description needs it as a bearer token."""
    catalogue, metrics = Catalogue(store), Metrics(store)
    cores = anyio.CapacityLimiter(os.cpu_count() or 1)

    async def authorise(
        given: Annotated[HTTPAuthorizationCredentials | None, Depends(HTTPBearer(auto_error=False))],
    ) -> None:
        if not (given and api_key and secrets.compare_digest(given.credentials.encode(), api_key.encode())):
            raise HTTPException(401, "Send the API key as a bearer token.", {"WWW-Authenticate": "Bearer"})

    app = FastAPI(
        title="relens",
        dependencies=[Depends(authorise)] if api_key else [],
        responses={"default": {"model": Problem}},
        redoc_url=None,
    )

    def count(request: Request, status: int) -> None:
        metrics.requests.labels(getattr(request.scope.get("route"), "path", "unknown"), status).inc()

    async def infer(
        request: Request, camera: str, version: int | None, task: Task, run: Callable[[ExportedModel, Picture], _Result]
    ) -> tuple[Seen, _Result]:
        image = await uploaded_image(request)

        def work() -> tuple[Seen, _Result]:
            number, model = catalogue.model(camera, version, task)
            started = time.perf_counter()
            picture = decode(image, model.card.size)
            result = run(model, picture)
            metrics.seconds.labels(camera).observe(time.perf_counter() - started)
            return Seen(camera=camera, version=number, width=picture.width, height=picture.height), result

        reply = await anyio.to_thread.run_sync(work, limiter=cores)
        count(request, 200)
        return reply

    @app.post("/v1/cameras/{camera}/detect", openapi_extra=OPENAPI_BODY)
    async def detect(
        request: Request,
        camera: str,
        min_score: Annotated[float | None, Query(ge=0, le=1)] = None,
        version: int | None = None,
    ) -> Detections:
        """Boxes are x1, y1, x2, y2 in the pixels of the upright image."""
        run = functools.partial(ExportedModel.detect, min_score=min_score)
        seen, boxes = await infer(request, camera, version, "detect", run)
        for box in boxes:
            metrics.detections.labels(camera, box.label).inc()
        found = [Detection(label=box.label, score=box.score or 0, box=box.xyxy) for box in boxes]
        return Detections(**dict(seen), detections=found)

    @app.post("/v1/cameras/{camera}/classify", openapi_extra=OPENAPI_BODY)
    async def classify(request: Request, camera: str, version: int | None = None) -> Classification:
        """For a camera that was adapted from class folders."""
        seen, scores = await infer(request, camera, version, "classify", ExportedModel.classify)
        label, score = next(iter(scores.items()))
        metrics.detections.labels(camera, label).inc()
        return Classification(**dict(seen), label=label, score=score, scores=scores)

    @app.get("/v1/cameras")
    def list_cameras(request: Request) -> Cameras:
        """The cameras that have a promoted model."""
        served = [ServedCamera(camera=name, version=one.number) for name, one in served_versions(store).items()]
        count(request, 200)
        return Cameras(cameras=served)

    @app.get("/metrics", response_class=Response)
    def prometheus() -> Response:
        """Metrics in Prometheus's text format."""
        return Response(generate_latest(metrics.registry), media_type=CONTENT_TYPE_LATEST)

    async def problem(request: Request, error: Any) -> JSONResponse:
        headers = None
        if isinstance(error, HTTPException):
            status, message, headers = error.status_code, error.detail, error.headers
        elif isinstance(error, RequestValidationError):
            status, message = 400, f"{error.errors()[0]['loc'][-1]}: {error.errors()[0]['msg']}"
        elif isinstance(error, ClientDisconnect):
            status, message = 400, "the upload was cut off"
        elif isinstance(error, InputError):
            status, message = _STATUS[type(error)], str(error)
        else:
            logging.getLogger("uvicorn.error").error("%s", error)
            status, message = 500, "The server failed; its log has the cause."
        count(request, status)
        return JSONResponse({"error": message}, status, headers)

    for kind in HTTPException, RequestValidationError, ClientDisconnect, RelensError, Exception:
        app.add_exception_handler(kind, problem)
    return app
