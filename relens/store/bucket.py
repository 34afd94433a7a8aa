"""Keys as objects under `s3://bucket/prefix`, on MinIO or S3."""

import contextlib
import functools
import io
import os
import uuid
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import certifi
import urllib3
from minio import Minio, credentials
from minio.error import MinioException, S3Error
from minio.helpers import check_bucket_name

from relens.errors import InputError, StoreError
from relens.scratch import scratch_for
from relens.store.backend import Backend, Stamp

ENDPOINT, CA_BUNDLE = "AWS_ENDPOINT_URL", "AWS_CA_BUNDLE"
_REFUSALS = {"AccessDenied", "InvalidAccessKeyId", "SignatureDoesNotMatch"}


class Bucket(Backend):
    def __init__(self, uri: str) -> None:
        self._name, _, prefix = uri.removeprefix("s3://").rstrip("/").partition("/")
        try:
            check_bucket_name(self._name, strict=True)
        except ValueError:  # The URI is not repeated, because it might hold a secret.
            raise InputError("An s3:// URI must start with a bucket's name, and hold no credentials.") from None
        self._prefix, self.location = prefix and f"{prefix}/", uri.rstrip("/")
        self._endpoint = os.environ.get(ENDPOINT, "")
        self._client, self._http = _connect(self._endpoint)

    def stamp(self, key: str) -> Stamp | None:
        with self._errors():
            return _stamp(self._client.stat_object(self._name, self._prefix + key))
        return None

    def read(self, key: str) -> bytes | None:
        return self._read_tagged(key)[0]

    def path(self, key: str) -> Path:
        path = self._copies / key
        if not path.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            partial = self._copies / uuid.uuid4().hex
            if self.download(key, partial):
                partial.replace(path)
        return path

    def download(self, key: str, file: Path) -> bool:
        """Whether the object exists."""
        with self._errors(), self._client.get_object(self._name, self._prefix + key) as reply, file.open("wb") as out:
            out.writelines(reply.stream(1 << 20))
            return True
        return False

    def upload(self, key: str, file: Path) -> None:
        with self._errors():
            self._client.fput_object(self._name, self._prefix + key, str(file))

    def write(self, key: str, data: bytes) -> None:
        with self._errors():
            self._client.put_object(self._name, self._prefix + key, io.BytesIO(data), len(data), part_size=64 << 20)

    def swap(self, key: str, expected: bytes | None, data: bytes) -> bool:
        current, tag = self._read_tagged(key)
        condition = {"If-None-Match": "*"} if expected is None else {"If-Match": tag}
        # A retry is refused if the first try had arrived.
        return current == expected and (self._put_if(key, condition, data) or self.read(key) == data)

    def honours_conditions(self, key: str) -> bool:
        return not any(
            self._put_if(key, condition, b"x") for condition in ({"If-None-Match": "*"}, {"If-Match": '"0"'})
        )

    def delete(self, key: str) -> None:
        with self._errors():
            self._client.remove_object(self._name, self._prefix + key)

    def listing(self, prefix: str) -> Iterator[tuple[str, Stamp]]:
        with self._errors():
            for one in self._client.list_objects(self._name, self._prefix + (prefix and f"{prefix}/"), recursive=True):
                if not one.is_dir:
                    yield str(one.object_name).removeprefix(self._prefix), _stamp(one)

    @functools.cached_property
    def _copies(self) -> Path:
        return scratch_for(self)

    def _put_if(self, key: str, condition: dict[str, str], data: bytes) -> bool:
        with self._errors():  # put_object would turn the condition into metadata, and overwrite.
            url = self._client.presigned_put_object(self._name, self._prefix + key)
            status = self._http.request("PUT", url, body=data, headers=condition).status
        if status not in (200, 409, 412):
            raise StoreError(f"{self.location} answered a write with HTTP {status}.")
        return status == 200

    def _read_tagged(self, key: str) -> tuple[bytes | None, str]:
        with self._errors(), self._client.get_object(self._name, self._prefix + key) as reply:
            return reply.read(), reply.headers["ETag"]
        return None, ""

    @contextlib.contextmanager
    def _errors(self) -> Iterator[None]:
        """Passes over a missing key. The libraries' own messages are left out, since they can hold a signed URL."""
        try:
            yield
        except S3Error as error:
            if error.code == "NoSuchBucket":
                raise InputError(f"There is no bucket {self._name!r} at {self._endpoint}.") from None
            if error.code in _REFUSALS:
                raise InputError(f"The credentials are refused for {self.location} ({error.code}).") from None
            if error.code != "NoSuchKey":
                raise StoreError(f"{self.location} answered {error.code}.") from None
        except (MinioException, urllib3.exceptions.HTTPError) as error:
            cause = getattr(error, "reason", None) or error
            hint = f"; for a private CA, set {CA_BUNDLE}" if isinstance(cause, urllib3.exceptions.SSLError) else ""
            where = f"{self.location} at {self._endpoint}"
            raise StoreError(f"Cannot reach {where} ({type(cause).__name__}){hint}.") from None


def _connect(endpoint: str) -> tuple[Minio, urllib3.PoolManager]:
    address = urlsplit(endpoint)
    if address.scheme not in ("http", "https") or not address.hostname or address.path.strip("/") or address.username:
        raise InputError(f"Set {ENDPOINT} to the S3 server's address, such as https://minio.example.org:9000.")
    provider = credentials.ChainedProvider([credentials.EnvAWSProvider(), credentials.EnvMinioProvider()])
    try:
        provider.retrieve()
    except ValueError:
        raise InputError("Set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY to use an s3:// URI.") from None
    http = urllib3.PoolManager(
        maxsize=16,
        timeout=urllib3.Timeout(connect=5, read=60),
        retries=urllib3.Retry(3, backoff_factor=0.5, status_forcelist=[500, 502, 503, 504]),
        ca_certs=os.environ.get(CA_BUNDLE) or certifi.where(),
    )
    secure, region = address.scheme == "https", os.environ.get("AWS_REGION")
    return Minio(address.netloc, secure=secure, region=region, credentials=provider, http_client=http), http


def _stamp(found: Any) -> Stamp:
    return Stamp(found.size, found.last_modified.timestamp(), found.etag)
