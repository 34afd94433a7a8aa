"""The commands that run or compile the pipeline."""

import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Exit, Option

from relens.store import DEFAULT_STORE
from relens_pipeline.cli import options
from relens_pipeline.cli.options import (
    AsJson,
    CameraName,
    ConfigFile,
    Footage,
    Preset,
    Settings,
    Source,
    StorePath,
)
from relens_pipeline.cli.terminal import REFUSED, check_writable, session, show, table

if TYPE_CHECKING:
    from relens.steps.outcome import Outcome


def demo(
    folder: Annotated[Path, Option(metavar="PATH", help="Where the scenes and the picture go.")] = Path("relens-demo"),
    settings: Settings = None,
    store: StorePath = DEFAULT_STORE,
    as_json: AsJson = False,
) -> None:
    """Run the whole pipeline on generated road scenes."""
    with session(as_json):
        from relens_pipeline.demo.tour import run_demo

        result = run_demo(folder, store, settings or [])
    lines = _summary(result)
    if result.picture:
        lines.append(f"The server found {result.detections} vehicles in a posted frame; see {result.picture}")
    lines += [
        "",
        "These scenes are generated, so the figures say nothing about real cameras. For your own:",
        "  relens adapt CAMERA --source labels.json --footage footage/ --holdout holdout.json",
    ]
    show(result, as_json, lines)
    raise Exit(REFUSED if result.refused else 0)


def adapt(
    camera: CameraName,
    source: Source,
    footage: Footage,
    holdout: options.Holdout = None,
    method: options.Method = None,
    labeller: options.Labeller = None,
    baseline: options.Baseline = None,
    since: options.Since = None,
    until: options.Until = None,
    exclude: options.Exclude = None,
    from_source: options.FromSource = False,
    no_promote: options.NoPromote = False,
    preset: Preset = None,
    config: ConfigFile = None,
    settings: Settings = None,
    kfp_host: options.KfpHost = None,
    store: StorePath = DEFAULT_STORE,
    as_json: AsJson = False,
) -> None:
    """Adapt the model to a camera, gate it and promote it. Run again, it learns from the footage that is new."""
    given = dict(locals())
    with session(as_json):
        from relens_pipeline import runs

        resolved = options.run_config(given, on_cluster=bool(kfp_host))
        outcome = runs.adapt(camera, source, footage, holdout, resolved, store, kfp_host)
    serve = "relens serve" + ("" if store == DEFAULT_STORE else f" --store {shlex.quote(store)}")
    show(outcome, as_json, _summary(outcome) + ([f"Serve it with: {serve}"] if outcome.promoted else []))
    raise Exit(REFUSED if outcome.refused else 0)


def score(
    source: Source,
    footage: Footage,
    preset: Preset = None,
    config: ConfigFile = None,
    settings: Settings = None,
    store: StorePath = DEFAULT_STORE,
    as_json: AsJson = False,
) -> None:
    """Score how well the source transfers to some footage (τ).

    This trains the source model if the store does not have it yet.
    """
    with session(as_json):
        from relens.config import load_config
        from relens_pipeline import runs
        from relens_pipeline.parameters import task_of

        resolved = load_config(preset, config, settings or [], "source-only", task_of(source))
        result = runs.score(source, footage, resolved, store)
    headline = (
        f"τ is {result.tau:.3f}, so training would start at layer {result.first_trained_layer} of {result.layers}."
    )
    show(result, as_json, [headline, *table([(name, f"{value:.3f}") for name, value in result.per_class.items()])])


def compile_(
    out: Annotated[Path, Option(metavar="FILE", help="The YAML file to write.")] = Path("pipeline.yaml"),
    image: Annotated[str | None, Option(metavar="NAME", help="Short for --set cluster.image=NAME.")] = None,
    config: ConfigFile = None,
    settings: Settings = None,
    as_json: AsJson = False,
) -> None:
    """Write the pipeline as Kubeflow's YAML."""
    with session(as_json):
        from relens.config import load_config
        from relens_pipeline.parameters import require_pipeline_extra

        require_pipeline_extra()
        check_writable(out)
        from relens_pipeline.graph import compile_pipeline

        named = {"cluster": {"image": image} if image else {}}
        compile_pipeline(out, load_config("cpu", config, [*(settings or []), named]).cluster)
    show({"out": out}, as_json, [f"Wrote {out}"])


def _summary(outcome: "Outcome") -> list[str]:
    from relens.evaluation.gate import points

    if outcome.state == "nothing new":
        return [outcome.headline, "  No footage has come since the last run, so this one trained nothing."]
    names = {
        "candidate": "candidate",
        "incumbent": "served before",
        "source_only": "source only",
        "baseline": "baseline",
    }
    figure, values = ("mAP50", outcome.map50) if outcome.accuracy.candidate is None else ("Accuracy", outcome.accuracy)
    measured = [f"{points(value)} {names[name]}" for name, value in values if value is not None]
    training = f"trained the {' and the '.join(outcome.trained)}" if outcome.trained else "trained nothing"
    if outcome.reused:
        training += f"; reused the {' and the '.join(outcome.reused)}"
    rows = [
        (figure, ", ".join(measured)) if measured else ("Holdout", "none, so no mAP was measured"),
        ("τ", f"{outcome.tau:.3f}, with {outcome.frozen_layers} of {outcome.layers} backbone layers frozen"),
        ("Work", training),
        *([("Set aside", f"{outcome.skipped}, named in the report")] if outcome.skipped else []),
        ("Report", str(outcome.report)),
    ]
    return [outcome.headline, *(f"  {line}" for line in [*outcome.reasons, *table(rows)])]
