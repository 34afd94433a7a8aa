"""A Kubeflow Pipelines API server, through `kfp.Client`."""

import contextlib
import functools
import io
import json
import os
import tempfile
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import kfp
import kfp_server_api
import urllib3

from relens.config import ClusterConfig
from relens.digests import digest
from relens.errors import InputError, RelensError
from relens.store.bucket import ENDPOINT
from relens_pipeline.graph import NAME, compile_pipeline

TOKEN_VARIABLE, EXPERIMENT = "RELENS_KFP_TOKEN", "relens"


class UnreachableError(RelensError):
    """The host did not answer, or failed in a way that may pass."""


class Host:
    def __init__(self, url: str, cluster: ClusterConfig) -> None:
        address = urlsplit(url)
        if address.scheme not in ("http", "https") or not address.hostname or address.username:
            raise InputError("--kfp-host must be an http:// or https:// address, with no credentials in it.")
        self.url, self.cluster = url.rstrip("/"), cluster
        with self.calling():
            # Any namespace but "kubeflow" keeps the client from asking for the host's health, which takes 25 s to fail.
            self.client = kfp.Client(self.url, existing_token=_token(cluster), namespace="-")
            api = self.client._healthz_api.api_client
            request = api.request
            api.request = lambda *parts, **options: request(*parts, **options | {"_request_timeout": (10, 60)})
            multi_user = self.client._healthz_api.healthz_service_get_healthz().multi_user
            self.namespace = cluster.namespace if multi_user else ""
            self.client._context_setting["namespace"] = self.namespace

    @contextlib.contextmanager
    def calling(self) -> Iterator[None]:
        """Turns the client's errors into sentences, and keeps its chatter from standard output."""
        try:
            with warnings.catch_warnings(action="ignore"), contextlib.redirect_stdout(io.StringIO()):
                yield
        except kfp_server_api.ApiException as error:
            if error.status in (401, 403):
                hint = f"check {TOKEN_VARIABLE} or cluster.token_file, and cluster.namespace"
                raise InputError(f"{self.url} refused the request (HTTP {error.status}); {hint}.") from None
            kind = UnreachableError if not error.status or error.status >= 500 else RelensError
            raise kind(f"{self.url} answered HTTP {error.status}: {_message(error)}") from None
        except urllib3.exceptions.HTTPError as error:
            cause = type(getattr(error, "reason", None) or error).__name__
            raise UnreachableError(f"Cannot reach the KFP host {self.url} ({cause}).") from None

    def paged(self, listing: Callable[..., Any], field: str, **filters: Any) -> list[Any]:
        found, token = list[Any](), ""
        with self.calling():
            while True:
                page = listing(page_token=token, page_size=100, **filters)
                found += getattr(page, field) or []
                if not (token := page.next_page_token):
                    return found

    def experiment(self) -> str:
        with self.calling():
            return self.client.create_experiment(EXPERIMENT).experiment_id

    def pipeline(self) -> dict[str, str]:
        """The ids of the pipeline and of its version for this code and cluster, which are uploaded if they are new."""
        with tempfile.TemporaryDirectory(prefix="relens-") as folder:
            file = Path(folder, "pipeline.yaml")
            file.write_bytes(_compiled(self.cluster.model_dump_json(), os.getenv(ENDPOINT)))
            name, namespace = f"{NAME}-{digest(file.read_bytes())[:12]}", self.namespace or None
            with self.calling():
                pipeline = self.client.get_pipeline_id(NAME, namespace)
                pipeline = pipeline or self.client.upload_pipeline(str(file), NAME, namespace=namespace).pipeline_id
            versions = self.paged(self.client.list_pipeline_versions, "pipeline_versions", pipeline_id=pipeline)
            with self.calling():
                version = next((one for one in versions if one.display_name == name), None)
                version = version or self.client.upload_pipeline_version(str(file), name, pipeline)
        return {"pipeline_id": pipeline, "version_id": version.pipeline_version_id}


@functools.cache
def _compiled(cluster: str, endpoint: str | None) -> bytes:
    """It takes seconds, and a fleet's cameras share it. The pods' environment depends on `endpoint`."""
    with tempfile.TemporaryDirectory(prefix="relens-") as folder:
        compile_pipeline(Path(folder, "pipeline.yaml"), ClusterConfig.model_validate_json(cluster))
        return Path(folder, "pipeline.yaml").read_bytes()


def _token(cluster: ClusterConfig) -> str | None:
    try:
        token = Path(cluster.token_file).expanduser().read_text() if cluster.token_file else os.getenv(TOKEN_VARIABLE)
    except OSError as error:
        raise InputError(f"Cannot read the file that cluster.token_file names: {error.strerror}.") from None
    return token and token.strip()


def _message(error: Any) -> str:
    try:
        body = json.loads(error.body)
        return str(body.get("message") or body["error_message"])
    except (ValueError, TypeError, KeyError, AttributeError):
        return str(error.reason)
