"""A finished run, as the user is told of it."""

from pydantic import BaseModel

from relens.steps.run import Run
from relens.steps.step import earlier
from relens.steps.train import ADAPTED_MODEL, SOURCE_MODEL
from relens.store.folder import Store


class Figures(BaseModel):
    candidate: float | None
    incumbent: float | None
    source_only: float | None
    baseline: float | None


class Outcome(BaseModel):
    camera: str
    version: int
    promoted: bool
    refused: bool
    """Neither promoted nor refused means that the candidate is already served."""
    reasons: list[str]
    tau: float
    frozen_layers: int
    layers: int
    map50: Figures
    accuracy: Figures
    """A detector has the first and a classifier the second."""
    trained: list[str]
    reused: list[str]
    """The models that this run trained, and those that it found in the store."""
    skipped: int
    run: str
    report: str

    @property
    def headline(self) -> str:
        if self.promoted:
            return f"Promoted version {self.version} of {self.camera}."
        if self.refused:
            return f"The gate refused version {self.version} of {self.camera}; what is served has not changed."
        return f"Version {self.version} of {self.camera} is already served."


def outcome_of(store: Store, run: Run) -> Outcome:
    contest, verdict, transferability = earlier(run.contest), earlier(run.verdict), earlier(run.transferability)
    models = SOURCE_MODEL, ADAPTED_MODEL
    return Outcome(
        camera=run.request.camera,
        version=earlier(run.version),
        promoted=run.promoted,
        refused=verdict.outcome == "refused",
        reasons=verdict.reasons,
        tau=transferability.tau,
        frozen_layers=run.frozen_layers,
        layers=transferability.layers,
        map50=Figures(**{name: one and one.map50 for name, one in contest}),
        accuracy=Figures(**{name: one and one.accuracy for name, one in contest}),
        trained=[what for step in run.steps.values() for what in step.computed if what in models],
        reused=[what for step in run.steps.values() for what in step.reused if what in models],
        skipped=len(run.skipped),
        run=run.id,
        report=str(store.path(run.report_key)),
    )
