"""The server against TorchServe, a bare loop and Ultralytics, on 720p JPEG frames; then many models, memory and drift.

python benchmarks/serving.py --store STORE --camera toll-day --test CAMERAS/toll-day/test.json \\
    --other CAMERAS/toll-night/test
"""

import argparse
import contextlib
import http.client
import importlib.util
import io
import itertools
import json
import os
import re
import statistics
import sys
import tempfile
import time
import zipfile
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import onnx
import psutil
from PIL import Image
from tables import print_table

from relens.data.listing import list_footage, list_input
from relens.data.pictures import decode
from relens.data.reading import Reader
from relens.evaluation.gate import points
from relens.evaluation.metrics import measure
from relens.inference.engines import cores, onnx_session
from relens.inference.preprocessing import model_input
from relens.inference.runtime import MAP_MIN_SCORE, ExportedModel
from relens.store.registry import Camera, Version
from relens.store.store import Store
from relens_serving.export import export

sys.path.append(str(Path(__file__).parents[1] / "tests/support"))
from servers import eventually, free_port, get, running
from torch_serve import torchserve

Call = Callable[[int], object]
CLIENTS, MODELS = 8, 60


def timed(make: Callable[[], Call], clients: int, seconds: float, most: int = 10**9) -> tuple[float, list[float]]:
    """Calls a second, and each call's milliseconds, when each client makes its next as soon as it has an answer."""
    numbers, started = itertools.count(), time.perf_counter()

    def client(_: int) -> list[float]:
        call, times = make(), []
        while (begun := time.perf_counter()) < started + seconds and (number := next(numbers)) < most:
            call(number)
            times.append(1000 * (time.perf_counter() - begun))
        return times

    with ThreadPoolExecutor(clients) as pool:
        times = list(itertools.chain(*pool.map(client, range(clients))))
    return len(times) / (time.perf_counter() - started), times


def poster(url: str, paths: list[str], frames: list[bytes]) -> Callable[[], Call]:
    def make() -> Call:
        connection = http.client.HTTPConnection(url.removeprefix("http://"))

        def post(number: int) -> None:
            connection.request("POST", paths[number % len(paths)], frames[number % len(frames)])
            reply = connection.getresponse()
            if reply.read() and reply.status != 200:
                raise RuntimeError(f"HTTP {reply.status}")

        return post

    return make


def row(name: str, make: Callable[[], Call], clients: int = CLIENTS) -> list:
    timed(make, clients, 2)
    return [name, timed(make, clients, 8)[0], statistics.median(timed(make, 1, 3)[1])]


@contextlib.contextmanager
def ours(store: Store, folder: Path) -> Iterator[tuple[str, psutil.Process]]:
    command = [
        Path(sys.executable).with_name("relens"),
        "serve",
        "--store",
        store.location,
        "--port",
        port := free_port(),
    ]
    with running(command, folder / "relens.log") as process:
        eventually(lambda: get(f"http://127.0.0.1:{port}/v2/health/ready").is_success)
        yield f"http://127.0.0.1:{port}", psutil.Process(process.pid)


def torchserve_rows(camera: Camera, card: str, frames: list[bytes], folder: Path) -> Iterator[list]:
    version, path = camera.version(), [f"/predictions/{camera.name}"]
    archive, config = export(camera, version, folder / "ours.mar", "torchserve")
    with torchserve(archive, config.read_text()) as (url, _):
        yield row("TorchServe with relens's .mar", poster(url, path, frames))
    with zipfile.ZipFile(folder / "eager.mar", "w") as eager:
        about = {"modelName": camera.name, "modelVersion": "1", "handler": "eager_handler.py"}
        eager.writestr("MAR-INF/MANIFEST.json", json.dumps({"runtime": "python", "model": about}))
        eager.write(Path(__file__).with_name("eager_handler.py"), "eager_handler.py")
        eager.writestr("weights", camera.store.blob(version.weights))
        eager.writestr("model.json", json.dumps(version.lineage.config["model"]))
        eager.writestr("card.json", card)
    for workers in 1, cores():
        settings = f"{config.read_text()}default_workers_per_model={workers}\n"
        with torchserve(folder / "eager.mar", settings, THREADS=str(cores() // workers)) as (url, _):
            yield row(f"TorchServe, eager PyTorch, {workers} worker{'s' * (workers > 1)}", poster(url, path, frames))


def loop_rows(onnx_file: bytes, frames: list[bytes], folder: Path) -> Iterator[list]:
    def looping(model: ExportedModel) -> Callable[[], Call]:
        return lambda: lambda number: model.infer([decode(frames[number % len(frames)], model.card.size)])

    yield row("a bare decode-and-infer loop", looping(model := ExportedModel(onnx_file)), 1)
    yield row("the same on each core", looping(ExportedModel(onnx_file, streams=cores())), cores())
    session = onnx_session(onnx_file)

    def on_onnx_runtime(number: int) -> None:
        session.run(None, {"images": model_input(decode(frames[number % len(frames)], model.card.size))})

    yield row("the same on ONNX Runtime", lambda: on_onnx_runtime, cores())
    if importlib.util.find_spec("ultralytics"):
        os.environ |= {
            "YOLO_OFFLINE": "1",
            "YOLO_AUTOINSTALL": "0",
            "YOLO_VERBOSE": "0",
            "YOLO_CONFIG_DIR": str(folder),
        }
        import cv2
        from ultralytics import YOLO

        with contextlib.chdir(folder):
            yolo = YOLO(
                Path(YOLO("yolov8s.yaml").export(format="onnx", imgsz=(384, 640), simplify=False)).absolute(), "detect"
            )

        def predict(number: int) -> None:
            yolo.predict(cv2.imdecode(np.frombuffer(frames[number % len(frames)], np.uint8), 1), imgsz=(384, 640))

        yield row("Ultralytics' ONNX predict, YOLOv8s, no server", lambda: predict, 1)


def distinct_models(onnx_file: bytes, folder: Path) -> Store:
    store, model = Store(folder / "many", create=True), onnx.load_from_string(onnx_file)
    for number in range(MODELS):
        for tensor in model.graph.initializer:
            if len(tensor.raw_data) > 10_000:  # So that no two models can share a convolution's weights.
                tensor.raw_data = bytes([number]) + tensor.raw_data[1:]
        camera = Camera(store, f"c{number}")
        camera.promote(
            camera.register(Version(checksum=store.put_blob(model.SerializeToString()), weights="")).number, force=True
        )
    return store


def at_720p(path: Path) -> bytes:
    Image.open(path).resize((1280, 720), Image.Resampling.BICUBIC).save(data := io.BytesIO(), "JPEG", quality=90)
    return data.getvalue()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in "--store", "--camera", "--test", "--other":
        parser.add_argument(name, required=True)
    parser.add_argument("--requests", type=int, default=10_000, help="for the memory test")
    options = parser.parse_args()
    camera = Camera(Store(options.store), options.camera)
    version, path = camera.version(), [f"/v1/cameras/{camera.name}/detect"]
    served, listing = camera.store.blob(version.checksum), list_input(options.test)
    frames = [at_720p(entry.path) for entry in listing.entries[::4]]
    for name, checksum in ("served", version.checksum), ("float", version.float_checksum or version.checksum):
        model = ExportedModel(camera.store.blob(checksum))
        found = [(one.boxes, model.detect(one.picture, MAP_MIN_SCORE)) for one in Reader(listing, model.card.size, "")]
        print(f"mAP50, {name} (INT8: {model.card.int8}): {points(measure(*zip(*found, strict=True)).map50)}")

    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        with ours(camera.store, folder) as (url, process):
            rows = [row("relens", poster(url, path, frames))]
        rows += [
            *torchserve_rows(camera, model.card.model_dump_json(), frames, folder),
            *loop_rows(served, frames, folder),
        ]
        print_table(
            ["", "requests/s", "alone, ms"], [[name, f"{rate:.1f}", f"{alone:.0f}"] for name, rate, alone in rows]
        )

        with ours(distinct_models(served, folder), folder) as (url, process):
            make = poster(url, [f"/v1/cameras/c{number}/detect" for number in range(MODELS)], frames)
            timed(make, CLIENTS, 300, 3 * MODELS)
            rate, times = timed(make, CLIENTS, 12)
            memory = process.memory_info().rss / 2**30
            print(f"{MODELS} models: {rate:.1f} requests/s, p99 {np.percentile(times, 99):.0f} ms, {memory:.2f} GiB")
            print(
                f"one of them: {timed(poster(url, ['/v1/cameras/c0/detect'], frames), CLIENTS, 12)[0]:.1f} requests/s"
            )

        with ours(camera.store, folder) as (url, process):
            for name in options.test, options.other:
                images = [entry.path.read_bytes() for entry in list_footage(name).entries]
                timed(poster(url, path, images[:: max(1, len(images) // 100)]), 2, 300, 100)
                print(
                    f"drift on {name}:",
                    re.search(r"(?m)^relens_drift_score\S+ (.*)", get(f"{url}/metrics").text)[1],
                    flush=True,
                )
            sizes = []
            for _ in range(10):
                timed(poster(url, path, frames), CLIENTS, 3600, options.requests // 10)
                sizes.append(process.memory_info().rss >> 20)
            print(f"MiB after each {options.requests // 10} requests:", *sizes)


if __name__ == "__main__":
    main()
