"""The commands that only read files."""

from typing import Annotated

from typer import Argument, Option

from relens_pipeline.cli.options import AsJson
from relens_pipeline.cli.terminal import session, show, table


def inspect(
    path: Annotated[str, Argument(metavar="PATH", help="A COCO file, a folder, an image or a video.")],
    as_json: AsJson = False,
) -> None:
    """Show what ingest would read, and what it would set aside."""
    with session(as_json):
        from relens.data import inspection

        found = inspection.inspect(path)
    lines = [f"{found.format}: {found.images} {'frames' if found.videos else 'images'}, {found.boxes} boxes"]
    lines += [f"  {row}" for row in table(list(found.classes.items()))]
    lines += [f"Set aside {one.path}: {one.reason}" for one in found.skipped]
    show(found, as_json, lines)


def evaluate(
    truth: Annotated[str, Option(metavar="PATH", help="The true boxes, in COCO format.")],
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
