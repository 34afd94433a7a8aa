"""Ultralytics' own trainer on the same frames. It is under the AGPL, so it is measured here and never depended on."""

import os
import time
from pathlib import Path

import torch
import yaml

from relens.config import load_config
from relens.data.listing import list_labelled

MODEL = "yolov8s.yaml"  # The size nearest to relens's detector in FLOPs.
FRAMES = 1000


class Measured(Exception):
    pass


def write_data_set(source: Path, folder: Path) -> Path:
    listing = list_labelled(source, {})
    classes = list(listing.classes)
    for name in "images", "labels":
        (folder / name).mkdir(parents=True, exist_ok=True)
    for number, entry in enumerate(listing.entries[:FRAMES]):
        (folder / f"images/{number}{entry.path.suffix}").write_bytes(entry.path.read_bytes())
        width, height = entry.stated_size
        rows = [
            f"{classes.index(label)} {(left + right) / 2 / width} {(top + bottom) / 2 / height} "
            f"{(right - left) / width} {(bottom - top) / height}\n"
            for (left, top, right, bottom), label, *_ in entry.boxes
        ]
        (folder / f"labels/{number}.txt").write_text("".join(rows))
    description = {"path": str(folder), "train": "images", "val": "images", "names": classes}
    (folder / "data.yaml").write_text(yaml.safe_dump(description))
    return folder / "data.yaml"


def ultralytics_rate(source: Path, folder: Path, warm_up: int, steps: int) -> dict[str, float]:
    """It gets its RAM cache, and every core although it would leave one idle. It refuses bf16 on a CPU."""
    (folder / "Ultralytics").mkdir(exist_ok=True)
    (folder / "Ultralytics/Arial.ttf").touch()  # Or it downloads one.
    os.environ.update(YOLO_OFFLINE="true", YOLO_AUTOINSTALL="false", YOLO_CONFIG_DIR=str(folder))
    from ultralytics import YOLO
    from ultralytics.utils.torch_utils import get_flops

    schedule, model, times = load_config("cpu").source, YOLO(MODEL), []

    def after_batch(trainer: object) -> None:
        torch.set_num_threads(os.cpu_count() or 1)
        times.append(time.perf_counter())
        if len(times) == warm_up + steps:
            raise Measured

    model.add_callback("on_train_batch_end", after_batch)
    options = {"imgsz": schedule.crop, "batch": schedule.batch, "device": "cpu", "plots": False, "project": folder}
    try:
        model.train(data=write_data_set(source, folder / "yolo"), cache="ram", **options)
    except Measured:
        rate = steps * schedule.batch / (times[-1] - times[warm_up - 1])
        return {"rate": rate, "gflops": get_flops(model.trainer.model, schedule.crop)}
    raise RuntimeError("Ultralytics ended before the measurement did.")
