"""Each camera's model versions, the verdicts on them, and which one is served."""

import json
import re
from datetime import UTC, datetime
from typing import Literal, Self

from pydantic import BaseModel, Field

from relens.errors import InputError, NotFoundError, RefusedError
from relens.store.folder import Store


def _now() -> datetime:
    return datetime.now(UTC)


class Version(BaseModel):
    number: int
    checksum: str
    """Of the ONNX file."""
    weights: str
    """The checksum of the safetensors file that it was exported from."""
    run: str
    method: str
    created: datetime = Field(default_factory=_now)


class Verdict(BaseModel):
    outcome: Literal["passed", "refused", "unchanged"]
    candidate: str
    incumbent: str | None
    """The checksums of the model that was judged, and of the one that was being served."""
    reasons: list[str]
    map50: float | None = None
    accuracy: float | None = None
    created: datetime = Field(default_factory=_now)


class Change(BaseModel):
    version: int
    action: Literal["promoted", "forced", "rolled back to"]
    at: datetime = Field(default_factory=_now)


class Service(BaseModel):
    stack: list[int] = []
    """The served version, last, after those that a rollback returns to."""
    history: list[Change] = []


def check_camera_name(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9._-]{0,62}", name):
        raise InputError(
            f"The camera name {name!r} is not allowed: use up to 63 letters, digits, dots, dashes and underscores, "
            "starting with a letter or digit."
        )
    return name


def served_versions(store: Store) -> dict[str, Version]:
    """Each camera that has a promoted model, and that model."""
    return {name: version for name in store.children("cameras") if (version := Camera(store, name).served())}


class Camera:
    def __init__(self, store: Store, name: str) -> None:
        self.store, self.name = store, check_camera_name(name)
        self._prefix = f"cameras/{name}"

    def existing(self) -> Self:
        """This camera, or an error if the store has no version of it."""
        if not self.store.children(f"{self._prefix}/versions"):
            raise NotFoundError(f"The store has no camera {self.name!r}.")
        return self

    def versions(self) -> list[Version]:
        names = self.store.children(f"{self._prefix}/versions")
        return [self.version(number) for number in sorted(int(name.removesuffix(".json")) for name in names)]

    def version(self, number: int | None = None) -> Version:
        """The version with this number, or else the one that is served."""
        if number is None:
            if served := self.served():
                return served
            raise NotFoundError(f"No model has been promoted for the camera {self.existing().name!r}.")
        data = self.store.read(self._version_key(number)) if 0 < number < 10**9 else None
        if data is None:
            raise NotFoundError(f"The camera {self.name!r} has no version {number}.")
        return Version.model_validate_json(data)

    def served(self) -> Version | None:
        stack = self.service().stack
        return self.version(stack[-1]) if stack else None

    def best(self) -> Version | None:
        """Of the versions that are or were served and have not been rolled back, the one that the gate put highest."""

        def figure(number: int) -> float:
            verdict = self.verdict(number)
            return (verdict and (verdict.map50 or verdict.accuracy)) or 0

        stack = self.service().stack
        return self.version(max(reversed(stack), key=figure)) if stack else None

    def reserved(self) -> str | None:
        """The snapshot of the footage that its latest run kept out of training."""
        data = self.store.read(f"{self._prefix}/reserved.json")
        return json.loads(data)["snapshot"] if data else None

    def record_reserved(self, snapshot: str) -> None:
        self.store.write(f"{self._prefix}/reserved.json", json.dumps({"snapshot": snapshot}).encode())

    def service(self) -> Service:
        return self._read_service()[1]

    def verdict(self, number: int) -> Verdict | None:
        """The latest verdict on a version, from a run in which it was not already served."""
        prefix = f"{self._prefix}/verdicts/{number}"
        found = (self.store.read(f"{prefix}/{name}") for name in self.store.children(prefix))
        verdicts = [Verdict.model_validate_json(data) for data in found if data]
        return max(
            (one for one in verdicts if one.incumbent != one.candidate), key=lambda one: one.created, default=None
        )

    def register(self, checksum: str, weights: str, run: str, method: str) -> Version:
        """The version that holds this model, which is added if there is none."""
        while True:
            versions = self.versions()
            if known := [version for version in versions if version.checksum == checksum]:
                return known[0]
            number = versions[-1].number + 1 if versions else 1
            version = Version(number=number, checksum=checksum, weights=weights, run=run, method=method)
            if self.store.swap(self._version_key(number), None, version.model_dump_json().encode()):
                return version

    def record_verdict(self, number: int, run: str, verdict: Verdict) -> None:
        self.store.write(f"{self._prefix}/verdicts/{number}/{run}.json", verdict.model_dump_json().encode())

    def promote(self, number: int, *, force: bool = False) -> None:
        """Serve a version. Unless forced, its latest verdict must be a pass against the model that is served now."""
        version = self.version(number)
        self.store.blob(version.checksum)  # Raises if the file is damaged.
        while True:
            before, service = self._read_service()
            if service.stack[-1:] == [number]:
                return
            if not force:
                self._check_verdict(version, self.version(service.stack[-1]) if service.stack else None)
            service.stack.append(number)
            service.history.append(Change(version=number, action="forced" if force else "promoted"))
            if self._swap_service(before, service):
                return

    def roll_back(self) -> int:
        """Serve the version that was served before this one, and return its number."""
        self.version()  # Raises if nothing is served.
        while True:
            before, service = self._read_service()
            if len(service.stack) < 2:
                raise InputError(f"The camera {self.name!r} has no earlier version to roll back to.")
            service.stack.pop()
            service.history.append(Change(version=service.stack[-1], action="rolled back to"))
            if self._swap_service(before, service):
                return service.stack[-1]

    def _check_verdict(self, version: Version, incumbent: Version | None) -> None:
        verdict = self.verdict(version.number)
        if verdict is None or verdict.candidate != version.checksum:
            raise RefusedError(f"The gate has not judged version {version.number}.")
        if verdict.outcome != "passed":
            raise RefusedError(f"The gate refused version {version.number}. {' '.join(verdict.reasons)}")
        if verdict.incumbent != (incumbent.checksum if incumbent else None):
            raise RefusedError(f"The served model has changed since version {version.number} was judged against it.")

    def _version_key(self, number: int) -> str:
        return f"{self._prefix}/versions/{number}.json"

    def _read_service(self) -> tuple[bytes | None, Service]:
        data = self.store.read(f"{self._prefix}/service.json")
        return data, Service.model_validate_json(data) if data else Service()

    def _swap_service(self, before: bytes | None, service: Service) -> bool:
        return self.store.swap(f"{self._prefix}/service.json", before, service.model_dump_json().encode())
