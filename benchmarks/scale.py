"""Large inputs: evaluation against pycocotools, video against ffmpeg, many labels, and a month of segments in MinIO.

python benchmarks/scale.py evaluation|video|labels|segments
"""

import argparse
import contextlib
import io
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from datetime import datetime, timedelta
from pathlib import Path
from unittest.mock import patch

import numpy as np
import psutil
from PIL import Image

from relens.config import Config, DataConfig
from relens.data.inspection import inspect
from relens.data.listing import list_footage
from relens.data.reading import Reader
from relens.evaluation.files import evaluate
from relens.steps.ingest import start_run
from relens.steps.rounds import record_used
from relens.steps.run import Request
from relens.store.bucket import Bucket
from relens.store.store import Store
from relens_pipeline.demo.scenes import write_scenes

sys.path.append(str(Path(__file__).parents[1] / "tests/support"))
from servers import Minio


def timed(work: Callable[[], object]) -> tuple[float, object]:
    started = time.perf_counter()
    result = work()
    return time.perf_counter() - started, result


def ffmpeg(*arguments: object) -> None:
    subprocess.run(["ffmpeg", "-v", "error", "-y", *map(str, arguments)], check=True)


def evaluation(folder: Path) -> None:
    """5,000 images, each with 7 true boxes of 80 classes and 100 detections, from files to figures."""
    from pycocotools.coco import COCO
    from pycocotools.cocoeval import COCOeval

    random, truth, found = np.random.default_rng(0), [], []
    for image in range(5000):
        boxes, classes = random.uniform(10, 300, (7, 4)), random.integers(1, 81, 7).tolist()
        for box, label in zip(boxes.round(2).tolist(), classes, strict=True):
            about = {"image_id": image, "category_id": label, "bbox": box}
            truth.append(about | {"id": len(truth) + 1, "area": box[2] * box[3], "iscrowd": 0})
        for near in random.integers(7, size=100):
            box, label = (
                boxes[near] * random.uniform(0.7, 1.3, 4),
                classes[near] if random.random() < 0.5 else int(random.integers(1, 81)),
            )
            found.append(
                {
                    "image_id": image,
                    "category_id": label,
                    "bbox": box.round(2).tolist(),
                    "score": round(random.random(), 5),
                }
            )
    images = [{"id": number, "file_name": f"{number}.jpg"} for number in range(5000)]
    categories = [{"id": number, "name": str(number)} for number in range(1, 81)]
    (folder / "truth.json").write_text(
        json.dumps({"info": {}, "images": images, "annotations": truth, "categories": categories})
    )
    (folder / "found.json").write_text(json.dumps(found))
    del truth, found

    def theirs() -> float:
        with contextlib.redirect_stdout(io.StringIO()):
            coco = COCO(folder / "truth.json")
            judged = COCOeval(coco, coco.loadRes(str(folder / "found.json")), "bbox")
            judged.evaluate(), judged.accumulate(), judged.summarize()
        return judged.stats[0]

    ours, other = timed(lambda: evaluate(folder / "truth.json", folder / "found.json").map), timed(theirs)
    print(f"evaluate: {ours[0]:.1f} s, mAP {ours[1]:.6f}; pycocotools: {other[0]:.1f} s, mAP {other[1]:.6f}")


def video(folder: Path) -> None:
    """An hour of 1080p H.264 at 25 frames a second, with a keyframe every 10 s."""
    ffmpeg("-f", "lavfi", "-i", "testsrc2=1920x1080:d=10", "-preset", "veryfast", "-b:v", "2M", folder / "part.mp4")
    ffmpeg("-stream_loop", 359, "-i", folder / "part.mp4", "-c", "copy", folder / "hour.mp4")
    config, memory = DataConfig(), []

    def sample() -> None:
        for number, loaded in enumerate(
            Reader(list_footage(folder / "hour.mp4"), 256, "", config.frames, config.burst)
        ):
            (folder / f"{number}.jpg").write_bytes(loaded.stored()[1])
            memory.append(psutil.Process().memory_info().rss >> 20)

    ours = timed(sample)[0]
    print(
        f"{len(memory)} frames: {ours:.1f} s, with {memory[40]} MiB at the 40th and {memory[-1]} at the last",
        flush=True,
    )
    other = timed(lambda: ffmpeg("-i", folder / "hour.mp4", "-vf", f"fps={config.frames}/3600", folder / "f%d.jpg"))[0]
    print(f"ffmpeg, {len(list(folder.glob('f*.jpg')))} frames: {other:.1f} s")


def labels(folder: Path) -> None:
    """YOLO data sets of small images, so that listing and pairing are not hidden by decoding."""
    Image.new("RGB", (64, 48)).save(image := io.BytesIO(), "JPEG")
    for count in 10_000, 100_000:
        for number in range(count):
            for kind, suffix, data in (
                ("images", "jpg", image.getvalue()),
                ("labels", "txt", b"0 0.5 0.5 0.2 0.2\n" * 5),
            ):
                path = folder / f"{count}/{kind}/{number // 100}/{number % 100}.{suffix}"
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(data)
        seconds, found = timed(lambda count=count: inspect(folder / str(count)))
        print(f"inspect, {found.images} images and {found.boxes} boxes: {seconds:.1f} s", flush=True)


def segments(folder: Path) -> None:
    """What ingest downloads. The segments are short, and the later runs follow a first that counted all as used."""
    ffmpeg("-f", "lavfi", "-i", "testsrc2=320x180:d=1", "-b:v", "200k", folder / "segment.mp4")
    source, server, download, downloaded = (
        write_scenes(folder / "scenes", 4, 1, 1).source,
        Minio(folder),
        Bucket.download,
        [],
    )
    os.environ |= server.start().environment

    def counting(bucket: Bucket, key: str, file: Path) -> bool:
        found = download(bucket, key, file)
        downloaded.append(file.stat().st_size)
        return found

    def record(camera: str, numbers: range) -> None:
        """A segment this small is one file on MinIO's disk, and copying that is far faster than uploading it again."""
        for number in numbers:
            path = (
                folder
                / f"data/relens/{camera}/{datetime(2025, 1, 1) + timedelta(minutes=10 * number):%Y/%m/%d/%H%M}.mp4"
            )
            path.mkdir(parents=True)
            (path / "xl.meta").write_bytes((folder / "data/relens/segment.mp4/xl.meta").read_bytes())

    def ingest(camera: str, what: str) -> None:
        request = Request(
            camera=camera,
            source=str(source),
            footage=[f"s3://relens/{camera}"],
            config=Config(labeller={"model": None}),
        )
        downloaded.clear()
        with patch.object(Bucket, "download", counting):
            seconds, run = timed(lambda: start_run(str(folder / "store"), request))
        record_used(Store(folder / "store"), run)
        print(f"{what}: {len(downloaded)} downloads, {sum(downloaded)} bytes, {seconds:.1f} s", flush=True)

    try:
        Bucket("s3://relens").upload("segment.mp4", folder / "segment.mp4")
        for count in 144, 4320, 100_000:
            record(f"c{count}", range(count))
            ingest(f"c{count}", f"{count} segments")
        record("c100000", range(100_000, 100_010))
        ingest("c100000", "10 more after those")
    finally:
        server.stop()


def main() -> None:
    parts = {part.__name__: part for part in (evaluation, video, labels, segments)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="+", choices=parts)
    for name in parser.parse_args().parts:
        with tempfile.TemporaryDirectory() as folder:
            parts[name](Path(folder))


if __name__ == "__main__":
    main()
