"""The pipeline's steps in this process, which spares a test the imports of eleven others."""

from relens.config import load_config
from relens.steps import evaluate, export, finish, gate, ingest, label, report, score, train
from relens.steps.run import Request, load_run
from relens.store.store import Store
from relens.training import rank


def started(store, camera, source, footage, holdout=None, settings=(), **options):
    config = load_config("cpu", settings=settings, **options)
    request = Request(
        camera=camera, source=str(source), footage=[str(footage)], holdout=holdout and str(holdout), config=config
    )
    return ingest.start_run(store.location, request)


def judged(store, run):
    """Whether it is to be promoted."""
    train.train_source_model(store.location, run.id, rank.train)
    score.score_transferability(store.location, run.id)
    label.label_footage(store.location, run.id)
    train.adapt_model(store.location, run.id, rank.train)
    export.export_models(store.location, run.id)
    evaluate.evaluate_models(store.location, run.id)
    return gate.gate_candidate(store.location, run.id)


def finished(store, run, promote=False, reported=False):
    if promote:
        gate.promote_candidate(store.location, run.id)
    if reported:
        report.write_report(store.location, run.id)
    finish.finish_run(store.location, run.id, run.request.camera, succeeded=True)
    return load_run(Store(store.location), run.id)


def completed(store, run, reported=False):
    return finished(store, run, judged(store, run), reported) if run.snapshots else finished(store, run)
