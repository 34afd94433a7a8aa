"""Each command, its Python function and each REST route, on generated inputs of a small size and of ten times that.

python benchmarks/interfaces.py

The model is tiny, so that the time is relens's own and not the network's. `cpu.py` and `serving.py` time the real one.
"""

import base64
import io
import json
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from datetime import timedelta
from pathlib import Path

from PIL import Image
from scale import timed
from servers import serving
from tables import print_table

from relens.config import load_config
from relens.data.inspection import inspect
from relens.evaluation.files import evaluate
from relens.evaluation.suggestions import suggest
from relens.inference.predict import predict
from relens.store.registry import Camera
from relens.store.status import record_status
from relens.store.store import Store
from relens.upkeep.prune import prune
from relens.upkeep.status import fleet_status, last_report
from relens_pipeline.demo.scenes import write_scenes
from relens_pipeline.doctor import doctor
from relens_pipeline.fleet.actions import run_fleet
from relens_pipeline.fleet.file import read_fleet
from relens_pipeline.graph import compile_pipeline
from relens_pipeline.runs import adapt, score
from relens_serving.export import export

SETTINGS = {
    "model": {"backbone": "test_resnet", "pretrained": False, "width": 16, "size": 256},
    "source": {"steps": 10, "batch": 8, "crop": 128},
    "train": {"steps": 10, "batch": 8, "crop": 128},
    "labeller": {"model": None},
}


def times(folder: Path, scale: int) -> Iterator[tuple[str, float, float | None]]:
    """Each feature's seconds through its command or route, and through its function."""
    scenes = write_scenes(folder, source=100 * scale, footage=200 * scale, holdout=1)
    store, config = Store(folder / "store", create=True), load_config("cpu", settings=[SETTINGS])
    fleet = {"store": "store", "source": "source.json", "config": SETTINGS, "cameras": {"a": {"footage": "footage"}}}
    (folder / "config.yaml").write_text(json.dumps(SETTINGS)), (folder / "fleet.yaml").write_text(json.dumps(fleet))
    camera, inputs = Camera(store, "a"), "--source source.json --footage footage --config config.yaml"

    def both(command: str, function: Callable[[], object] | None, name: str = "") -> tuple[str, float, float | None]:
        words = [Path(sys.executable).with_name("relens"), *command.split()]
        seconds, done = timed(
            lambda: subprocess.run(words, cwd=folder, env={"RELENS_STORE": store.location}, capture_output=True)
        )
        if done.returncode not in (0, 3):
            raise RuntimeError(done.stderr)
        return name or command.partition(" -")[0].removesuffix(" a"), seconds, function and timed(function)[0]

    yield both(f"adapt a {inputs}", None, "adapt, from nothing")
    yield both(
        f"adapt a {inputs}",
        lambda: adapt("a", scenes.source, scenes.footage, None, config, store.location),
        "adapt, nothing new",
    )
    yield both(
        "fleet run", lambda: run_fleet(read_fleet(folder / "fleet.yaml"), store.location), "fleet run, nothing new"
    )
    yield both(f"score {inputs}", lambda: score(scenes.source, scenes.footage, config, store.location))
    yield both("models promote a --force", lambda: camera.promote(1, force=True))
    for number in range(6 * scale):
        other = Camera(store, f"c{number}")
        other.promote(other.register(camera.version()).number, force=True)
        record_status(store, other.name, "", "promoted", [])
    yield both("inspect source.json", lambda: inspect(scenes.source), "inspect")
    yield both(
        "predict a source.json --out found.json --min-score 0.01",
        lambda: predict(camera, scenes.source, 0.01),
        "predict",
    )
    yield both(
        "evaluate --truth source.json --detections found.json", lambda: evaluate(scenes.source, folder / "found.json")
    )
    yield both("suggest a --out one", lambda: suggest(camera, folder / "two", 50))
    yield both("models list a", camera.versions)
    yield both("models show a", camera.version)
    yield both(
        "models export a --format torchserve", lambda: export(camera, camera.version(), folder / "a.mar", "torchserve")
    )
    yield both("status", lambda: fleet_status(store))
    yield both("report a", lambda: last_report(store, "a"))
    yield both("prune", lambda: prune(store, timedelta(days=30)))
    yield both("doctor --config config.yaml", lambda: doctor(store.location, config))
    yield both("compile", lambda: compile_pipeline(folder / "pipeline.yaml"))

    side = round(1280 * scale**0.5)
    Image.open(scenes.sample).resize((side, side * 9 // 16)).save(data := io.BytesIO(), "JPEG")
    tensor = {"name": "image", "datatype": "BYTES", "shape": [1], "data": [base64.b64encode(data.getvalue()).decode()]}
    routes = {"/v1/cameras/a/detect": data.getvalue(), "/v2/models/a/infer": json.dumps({"inputs": [tensor]})}
    with serving(store) as client:
        for number in range(6 * scale):
            client.get(f"/v2/models/c{number}/ready")
        for path, body in (
            routes | dict.fromkeys(["/v1/cameras", "/v2/models/a", "/v2/health/ready", "/metrics", "/"])
        ).items():

            def call(path: str = path, body: bytes | None = body) -> None:
                client.request("POST" if body else "GET", path, content=body).raise_for_status()

            yield path, statistics.median(timed(call)[0] for _ in range(21)), None


def main() -> None:
    results = []
    for scale in 1, 10:
        with tempfile.TemporaryDirectory() as folder:
            results.append(list(times(Path(folder), scale)))
    rows = [
        [f"`{small[0]}`", *("" if one is None else f"{one:.2g}" for one in (small[1], large[1], small[2], large[2]))]
        for small, large in zip(*results, strict=True)
    ]
    print_table(["seconds", "command or route", "ten times", "function", "ten times"], rows)


if __name__ == "__main__":
    main()
