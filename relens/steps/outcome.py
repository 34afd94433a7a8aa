"""A finished run, as the user is told of it."""

from pydantic import BaseModel

from relens.steps.run import Run, run_key
from relens.steps.train import ADAPTED_MODEL, SOURCE_MODEL
from relens.store.registry import Camera
from relens.store.status import State, Status, status_key
from relens.store.store import Store


class Figures(BaseModel):
    candidate: float | None = None
    incumbent: float | None = None
    source_only: float | None = None
    baseline: float | None = None


class Outcome(BaseModel):
    camera: str
    version: int | None
    """The candidate's or, with nothing new, the served one's."""
    state: State
    promoted: bool
    refused: bool
    reasons: list[str]
    tau: float | None = None
    frozen_layers: int | None = None
    layers: int | None = None
    map50: Figures = Figures()
    accuracy: Figures = Figures()
    """A detector has the first and a classifier the second."""
    trained: list[str]
    reused: list[str]
    """The models that this run trained, and those that it found in the store."""
    skipped: int
    run: str
    report: str | None = None
    """With nothing new, this and τ are of the last run that was judged."""

    @property
    def headline(self) -> str:
        model = f"version {self.version} of {self.camera}"
        return {
            "promoted": f"Promoted {model}.",
            "refused": f"The gate refused {model}; what is served has not changed.",
            "held": f"The gate passed {model}, which waits for relens models promote.",
            "unchanged": f"Nothing is new: {model} is already served.",
        }.get(self.state, f"Nothing new for {self.camera}; what is served has not changed.")


def outcome_of(store: Store, run: Run) -> Outcome:
    camera, models = run.request.camera, (SOURCE_MODEL, ADAPTED_MODEL)
    outcome = Outcome(
        camera=camera,
        version=run.version,
        state=run.state,
        promoted=run.state == "promoted",
        refused=run.state == "refused",
        reasons=run.reasons,
        trained=[what for step in run.steps.values() for what in step.computed if what in models],
        reused=[what for step in run.steps.values() for what in step.reused if what in models],
        skipped=len(run.skipped),
        run=run.id,
    )
    judged: Run | None = run
    if run.contest:
        outcome.map50 = Figures(**{name: one and one.map50 for name, one in run.contest})
        outcome.accuracy = Figures(**{name: one and one.accuracy for name, one in run.contest})
    else:
        served, status = Camera(store, camera).served(), store.get(status_key(camera), Status) or Status()
        outcome.version = served.number if served else None
        judged = store.get(run_key(status.judged_run), Run) if status.judged_run else None
    if judged and judged.transferability:
        outcome.tau, outcome.layers = judged.transferability.tau, judged.transferability.layers
        outcome.frozen_layers, outcome.report = judged.frozen_layers, store.uri(judged.report_key)
    return outcome
