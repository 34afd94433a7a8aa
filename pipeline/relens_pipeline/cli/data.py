"""The commands that only read files."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from relens_pipeline.cli.options import AsJson
from relens_pipeline.cli.terminal import check_writable, session, show, table


def inspect(
    path: Annotated[str, Argument(metavar="PATH", help="Labels, images or video: a file, a folder or a URI.")],
    sheet: Annotated[Path | None, Option(metavar="FILE", help="Also draw some frames with their boxes.")] = None,
    as_json: AsJson = False,
) -> None:
    """Show what ingest would read, and what it would set aside."""
    with session(as_json):
        from relens.data import inspection

        if sheet:
            check_writable(sheet)
        found = inspection.inspect(path, sheet)
    lines = [f"{found.format}: {found.images} {'frames' if found.videos else 'images'}, {found.boxes} boxes"]
    lines += [f"  {row}" for row in table(list(found.classes.items()))]
    lines += [f"Set aside {one.path}: {one.reason}" for one in found.skipped]
    show(found, as_json, lines + [f"Wrote {sheet}"] * bool(sheet))


def evaluate(
    truth: Annotated[str, Option(metavar="PATH", help="The true boxes.")],
    detections: Annotated[str, Option(metavar="FILE", help="From relens predict, or a COCO results list.")],
    as_json: AsJson = False,
) -> None:
    """Measure detections against true boxes, as the COCO tools do."""
    with session(as_json):
        from relens.evaluation import files
        from relens.evaluation.gate import points

        metrics = files.evaluate(truth, detections)
    rows = [(name, *map(points, (one.map, one.map50, one.map75))) for name, one in metrics.per_class.items()]
    mean = "mean", *map(points, (metrics.map, metrics.map50, metrics.map75))
    show(metrics, as_json, table([("class", "AP", "AP50", "AP75"), *rows, mean]))
