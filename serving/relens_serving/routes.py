"""relens's own routes."""

from typing import Annotated

from fastapi import APIRouter, Query, Request, Response
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from pydantic import BaseModel

from relens.errors import InputError
from relens.inference.bundle import Task
from relens_serving.service import Service
from relens_serving.uploads import OPENAPI_BODY, uploaded_image
from relens_serving.workers import Result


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
    task: str


class Cameras(BaseModel):
    cameras: list[ServedCamera]


def own_routes(service: Service) -> APIRouter:
    router = APIRouter()

    async def infer(
        request: Request, camera: str, version: int | None, task: Task, min_score: float | None = None
    ) -> tuple[Seen, Result]:
        service.workers.check_room()
        image, served = await uploaded_image(request), await service.model(camera, version)
        if (its_task := served.model.card.task) != task:
            raise InputError(f"The camera {camera!r} cannot {task}; post to /v1/cameras/{camera}/{its_task}.")
        result = await service.infer(served, image, min_score)
        return Seen(camera=camera, version=served.version, width=result.width, height=result.height), result

    @router.post("/v1/cameras/{camera}/detect", openapi_extra=OPENAPI_BODY)
    async def detect(
        request: Request,
        camera: str,
        min_score: Annotated[float | None, Query(ge=0, le=1)] = None,
        version: int | None = None,
    ) -> Detections:
        """Boxes are x1, y1, x2, y2 in the pixels of the upright image."""
        seen, result = await infer(request, camera, version, "detect", min_score)
        found = [Detection(label=box.label, score=box.score or 0, box=box.xyxy) for box in result.boxes]
        return Detections(**dict(seen), detections=found)

    @router.post("/v1/cameras/{camera}/classify", openapi_extra=OPENAPI_BODY)
    async def classify(request: Request, camera: str, version: int | None = None) -> Classification:
        """For a camera that was adapted from class folders."""
        seen, result = await infer(request, camera, version, "classify")
        label, score = next(iter(result.scores.items()))
        return Classification(**dict(seen), label=label, score=score, scores=result.scores)

    @router.get("/v1/cameras")
    async def list_cameras() -> Cameras:
        """The cameras that have a promoted model."""
        versions = sorted(service.catalogue.versions.items())
        return Cameras(
            cameras=[ServedCamera(camera=name, version=one.number, task=one.lineage.task) for name, one in versions]
        )

    @router.get("/metrics", response_class=Response)
    def prometheus() -> Response:
        """Metrics in Prometheus's text format."""
        return Response(generate_latest(service.metrics.registry), media_type=CONTENT_TYPE_LATEST)

    return router
