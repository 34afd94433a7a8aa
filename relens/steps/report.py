"""Write the run's report, one self-contained page."""

import io
from typing import Any

import jinja2
import numpy as np

from relens.data.labels import load_labels
from relens.data.snapshot import Snapshot
from relens.evaluation.bootstrap import intervals
from relens.evaluation.gate import Contender, points
from relens.evaluation.holdout import outside
from relens.evaluation.mistakes import mistakes
from relens.inference.runtime import ExportedModel
from relens.report import charts
from relens.report.pictures import before_and_after
from relens.steps.outcome import outcome_of
from relens.steps.step import Step, earlier
from relens.steps.trial import Trial

_LEAST_FEATURES = 10


def write_report(store: str, run_id: str) -> bytes:
    with Step("report", store, run_id) as step:
        run, contest, snapshots = step.run, earlier(step.run.contest), earlier(step.run.snapshots)
        named = {"Source only": contest.source_only, "Served before": contest.incumbent, "Candidate": contest.candidate}
        contenders = {name: one for name, one in named.items() if one}
        shown = {name: ExportedModel(step.store.blob(one.checksum)) for name, one in list(contenders.items())[-2:]}
        parts = _figures(step, contenders) | _training(step)
        if step.config.pictures:
            frames = Snapshot(step.store, snapshots.holdout or snapshots.reserved or snapshots.footage)
            parts["frames"], parts["heat"] = before_and_after(frames, shown)
        pages = jinja2.Environment(loader=jinja2.PackageLoader("relens.report", "."), autoescape=True)
        pages.filters["points"] = points
        parts |= {"run": run, "outcome": outcome_of(step.store, run), "shown": shown, "card": shown["Candidate"].card}
        page = pages.get_template("page.html").render(parts).encode()
        step.store.write(run.report_key, page)
        return page


def _figures(step: Step, contenders: dict[str, Contender]) -> dict[str, Any]:
    """On the holdout or, with none, against the model-made labels of the reserved footage."""
    holdout = earlier(step.run.snapshots).holdout
    if not (name := holdout or step.run.reference):
        return {}
    trial = Trial(step, name, "the holdout" if holdout else "the reserved footage")
    measured = {title: trial.measure(one) for title, one in contenders.items()}
    truth = [outside(frame.boxes, frame, step.config.ignore) for frame in trial.frames]
    matches = {title: one.matches for title, one in measured.items()}
    return {
        "metrics": {title: one.metrics for title, one in measured.items()},
        "intervals": {title: intervals(one, trial.runs) for title, one in matches.items()},
        "mistakes": {title: mistakes(truth, one.served, step.run.classes) for title, one in measured.items()},
        "precision_recall": step.config.model.task == "detect" and charts.precision_recall(matches),
    }


def _training(step: Step) -> dict[str, Any]:
    run, parts = step.run, dict[str, Any]()
    trained, schedule = (run.adapted, step.config.train) if run.adapted else (run.source_model, step.config.source)
    parts["trained"] = trained = earlier(trained)
    terms = {f"{name} loss": curve for name, curve in trained.losses.items()}
    parts["curves"] = charts.curves(
        terms | ({"labels in a crop": trained.labels} if trained.labels else {}), schedule.steps
    )
    parts["footage"] = len(Snapshot(step.store, earlier(run.snapshots).footage))
    if run.labels:
        scores = np.concatenate([frame.scores for frame in load_labels(step.store.blob(run.labels))])
        parts["labels"] = dict(zip(run.classes, scores.sum(axis=0).round().astype(int), strict=True))
    features = dict(np.load(io.BytesIO(step.store.blob(earlier(run.features)))))
    if len(is_footage := features.pop("footage")) >= _LEAST_FEATURES:
        parts["domains"] = charts.domains({f"{name} adaptation": one for name, one in features.items()}, is_footage)
    return parts
