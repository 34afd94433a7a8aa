"""The app: its routes, its key, and the one shape of its errors."""

import importlib.resources
import secrets
from typing import Annotated, Any

from fastapi import Depends, FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import HTMLResponse, JSONResponse
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer
from pydantic import BaseModel
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from relens.errors import InputError, NotFoundError, TooLargeError
from relens.store.store import Store
from relens_serving.catalogue import UnavailableError
from relens_serving.metrics import Metrics
from relens_serving.open_inference import health_routes, model_routes
from relens_serving.routes import own_routes
from relens_serving.service import Limits, Service

_STATUS = {NotFoundError: 404, TooLargeError: 413, InputError: 400, UnavailableError: 503}


class Problem(BaseModel):
    error: str


def create_app(store: Store, api_key: str | None = None, limits: Limits | None = None) -> FastAPI:
    """With an `api_key`, every route that says anything of a camera needs it as a bearer token."""
    service, page = Service(store, limits or Limits()), importlib.resources.files(__package__) / "page.html"

    async def authorise(
        given: Annotated[HTTPAuthorizationCredentials | None, Depends(HTTPBearer(auto_error=False))],
    ) -> None:
        if not (given and api_key and secrets.compare_digest(given.credentials.encode(), api_key.encode())):
            raise HTTPException(401, "Send the API key as a bearer token.", {"WWW-Authenticate": "Bearer"})

    app = FastAPI(title="relens", lifespan=service.running, responses={"default": {"model": Problem}}, redoc_url=None)
    for router in own_routes(service), model_routes(service):
        app.include_router(router, dependencies=[Depends(authorise)] if api_key else [])
    app.include_router(health_routes())
    app.get("/", include_in_schema=False)(lambda: HTMLResponse(page.read_bytes()))
    app.add_middleware(_Counted, metrics=service.metrics)
    for kind in HTTPException, RequestValidationError, ClientDisconnect, *_STATUS, Exception:
        app.add_exception_handler(kind, _problem)
    return app


async def _problem(request: Request, error: Any) -> JSONResponse:
    headers = {"Retry-After": "1"} if isinstance(error, UnavailableError) else None
    if isinstance(error, HTTPException):
        return JSONResponse({"error": error.detail}, error.status_code, error.headers)
    if isinstance(error, RequestValidationError):
        status, message = 400, f"{error.errors()[0]['loc'][-1]}: {error.errors()[0]['msg']}"
    elif isinstance(error, ClientDisconnect):
        status, message = 400, "the upload was cut off"
    elif type(error) in _STATUS:
        status, message = _STATUS[type(error)], str(error)
    else:
        status, message = 500, "The server failed; its log has the cause."
    return JSONResponse({"error": message}, status, headers)


class _Counted:
    def __init__(self, app: ASGIApp, metrics: Metrics) -> None:
        self._app, self._metrics = app, metrics

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        status = 500

        async def noting(message: Message) -> None:
            nonlocal status
            status = message.get("status", status)
            await send(message)

        try:
            await self._app(scope, receive, noting)
        finally:
            if scope["type"] == "http":
                self._metrics.requests.labels(getattr(scope.get("route"), "path", "other"), status).inc()
