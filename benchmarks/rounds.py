"""One camera through two rounds of day footage, two of night and one with no road in it, all with no holdout.

python benchmarks/rounds.py --data CAMERAS --store STORE
"""

import shutil
import statistics
import tempfile
from collections.abc import Iterator
from pathlib import Path

from experiments import parser_for
from papers import SCORED
from PIL import Image
from tables import print_table

from relens.config import load_config
from relens.data.listing import list_input
from relens.data.reading import Reader
from relens.evaluation.gate import points
from relens.evaluation.metrics import measure
from relens.inference.runtime import MAP_MIN_SCORE, ExportedModel
from relens.store.registry import Camera
from relens.store.store import Store
from relens_pipeline.runs import adapt

TESTS = {target: classes for (_, target), classes in SCORED.items() if target.startswith("toll")}


def arriving(data: Path, footage: Path) -> Iterator[str]:
    """Adds one round's frames to `footage` at a time, and names the round."""
    for name in TESTS:
        frames = sorted((data / name / "train").iterdir())
        for half, part in enumerate([frames[: len(frames) // 2], frames[len(frames) // 2 :]], 1):
            (folder := footage / f"{name}-{half}").mkdir()
            for frame in part:
                shutil.copy2(frame, folder)
            yield f"{name}, half {half}"
    (folder := footage / "office").mkdir()
    for number, path in enumerate(sorted((data.parent / "office31/webcam").rglob("*.jpg"))[::8]):
        Image.open(path).resize((640, 480)).save(folder / f"{number:03}.jpg")
    yield "no road: Office-31's webcam"


def map50(model: ExportedModel, test: Path, classes: tuple[str, ...]) -> str:
    frames = Reader(list_input(test), model.card.size, "")
    found = [(one.boxes, model.detect(one.picture, MAP_MIN_SCORE)) for one in frames]
    measured = measure(*zip(*found, strict=True))
    return points(statistics.fmean(measured.per_class[name].map50 for name in classes))


def main() -> None:
    options, rows = parser_for(__doc__).parse_args(), []
    config = load_config("cpu", settings=options.set)
    with tempfile.TemporaryDirectory(prefix="rounds") as footage:
        camera = Camera(Store(options.store), Path(footage).name)
        for name in arriving(options.data, Path(footage)):
            outcome = adapt(camera.name, options.data / "street/train.json", footage, None, config, options.store)
            model = ExportedModel(camera.store.blob(camera.version(outcome.version).checksum))
            figures = [map50(model, options.data / test / "test.json", classes) for test, classes in TESTS.items()]
            rows.append([name, outcome.state, *figures])
            print(*rows[-1], *outcome.reasons, flush=True)
    print_table(["new footage", "verdict", *(f"the candidate on {test}" for test in TESTS)], rows)


if __name__ == "__main__":
    main()
