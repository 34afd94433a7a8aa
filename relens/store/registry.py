"""Each camera's model versions, the verdicts on them, and which one is served."""

import re
from datetime import UTC, datetime
from typing import Any, Literal, Self

from pydantic import BaseModel, Field

from relens.errors import InputError, NotFoundError, RefusedError
from relens.store.store import Store


def now() -> datetime:
    return datetime.now(UTC)


class Lineage(BaseModel):
    """What a version was made from. Names are checksums in the store."""

    run: str = ""
    task: str = "detect"
    method: str = ""
    code_version: str = ""
    config: dict[str, Any] = {}
    classes: list[str] = []
    source_weights: str | None = None
    parent: int | None = None
    """The version that its training started from, if not from the source model."""
    snapshots: dict[str, str | None] = {}
    thumbnails: list[str] = []
    """Of all the footage that it and its forebears trained on, to recognise those frames in a holdout."""


class Version(BaseModel):
    number: int = 0
    checksum: str
    """Of the ONNX file that was judged, and is served."""
    float_checksum: str | None = None
    """If that file is INT8, of the float file that it was made from."""
    weights: str
    """Of the safetensors file that both were exported from."""
    lineage: Lineage = Lineage()
    created: datetime = Field(default_factory=now)


class Verdict(BaseModel):
    outcome: Literal["passed", "refused", "unchanged"]
    candidate: str
    incumbent: str | None
    """The checksums of the model that was judged, and of the one that was being served."""
    reasons: list[str]
    map50: float | None = None
    accuracy: float | None = None
    created: datetime = Field(default_factory=now)


class Change(BaseModel):
    version: int
    action: Literal["promoted", "forced", "rolled back to"]
    at: datetime = Field(default_factory=now)


class Service(BaseModel):
    stack: list[int] = []
    """The served version, last, after those that a rollback returns to."""
    history: list[Change] = []
    pinned: bool = False


class PinnedError(RefusedError):
    """The camera has been rolled back, and takes no promotion until it is unpinned."""


def check_camera_name(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9._-]{0,62}", name):
        raise InputError(
            f"The camera name {name!r} is not allowed: use up to 63 letters, digits, dots, dashes and underscores, "
            "starting with a letter or digit."
        )
    return name


class Camera:
    def __init__(self, store: Store, name: str) -> None:
        self.store, self.name = store, check_camera_name(name)
        self._versions, self._verdicts = f"cameras/{name}/versions", f"cameras/{name}/verdicts"
        self._service = f"served/{name}.json"  # All in one folder, so that one listing shows a server every change.

    def existing(self) -> Self:
        """This camera, or an error if the store has no version of it."""
        if not self.store.names(self._versions):
            raise NotFoundError(f"The store has no camera {self.name!r}.")
        return self

    def versions(self) -> list[Version]:
        return [self.version(number) for number in sorted(map(int, self.store.names(self._versions)))]

    def version(self, number: int | None = None) -> Version:
        """The version with this number, or else the one that is served."""
        if number is None:
            if served := self.served():
                return served
            raise NotFoundError(f"No model has been promoted for the camera {self.existing().name!r}.")
        version = self.store.get(f"{self._versions}/{number}.json", Version) if 0 < number < 10**9 else None
        if version is None:
            raise NotFoundError(f"The camera {self.name!r} has no version {number}.")
        return version

    def service(self) -> Service:
        return self.store.get(self._service, Service) or Service()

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

    def verdict(self, number: int) -> Verdict | None:
        """The latest verdict on a version, from a run in which it was not already served."""
        found = (self.store.get(key, Verdict) for key, _ in self.store.listing(f"{self._verdicts}/{number}"))
        judged = [one for one in found if one and one.incumbent != one.candidate]
        return max(judged, key=lambda one: one.created, default=None)

    def register(self, version: Version) -> Version:
        """The version that holds this model, which is added under the next number if there is none."""
        while True:
            versions = self.versions()
            if known := [one for one in versions if one.checksum == version.checksum]:
                return known[0]
            version = version.model_copy(update={"number": versions[-1].number + 1 if versions else 1})
            if self.store.swap(f"{self._versions}/{version.number}.json", None, version.model_dump_json().encode()):
                return version

    def record_verdict(self, number: int, run: str, verdict: Verdict) -> None:
        self.store.put(f"{self._verdicts}/{number}/{run}.json", verdict)

    def promote(self, number: int, *, force: bool = False) -> None:
        """Serve a version. Unless forced, its latest verdict must be a pass against the model that is served now."""
        version = self.version(number)
        self.store.blob(version.checksum)  # Raises if the file is damaged.

        def change(service: Service) -> None:
            if service.stack[-1:] == [number]:
                return
            if not force:
                self._check(version, service)
            service.stack.append(number)
            service.history.append(Change(version=number, action="forced" if force else "promoted"))

        self.store.update(self._service, Service, change)

    def roll_back(self) -> int:
        """Serve the version that was served before this one, pin the camera to it, and return its number."""
        self.version()  # Raises if nothing is served.

        def change(service: Service) -> None:
            if len(service.stack) < 2:
                raise InputError(f"The camera {self.name!r} has no earlier version to roll back to.")
            service.stack.pop()
            service.history.append(Change(version=service.stack[-1], action="rolled back to"))
            service.pinned = True

        return self.store.update(self._service, Service, change).stack[-1]

    def unpin(self) -> int:
        """Let runs promote again, and return the served version's number."""
        self.version()
        return self.store.update(self._service, Service, lambda service: setattr(service, "pinned", False)).stack[-1]

    def _check(self, version: Version, service: Service) -> None:
        verdict = self.verdict(version.number)
        if verdict is None or verdict.candidate != version.checksum:
            raise RefusedError(f"The gate has not judged version {version.number}.")
        if verdict.outcome != "passed":
            raise RefusedError(f"The gate refused version {version.number}. {' '.join(verdict.reasons)}")
        if service.pinned:
            raise PinnedError(
                f"A rollback has pinned {self.name} to version {service.stack[-1]}; relens models unpin releases it."
            )
        if verdict.incumbent != (self.version(service.stack[-1]).checksum if service.stack else None):
            raise RefusedError(f"The served model has changed since version {version.number} was judged against it.")
