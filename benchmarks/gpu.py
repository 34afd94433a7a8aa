"""Check the kernels and a short adaptation on a GPU, then print the table of speed targets.

python benchmarks/gpu.py          on a GPU; needs no download and no data set
python benchmarks/gpu.py --tiny   the same code on a CPU at toy sizes; its timings mean nothing
"""

import argparse
import functools
import importlib.util
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import torch
from loops import plain_steps, relens_steps, seconds_for, timing_job
from operators import Operator, both_passes, inputs_for, seconds, worst_error

import relens_kernels as fused
from relens.config import load_config
from relens.data.labels import dump_labels
from relens.data.snapshot import Snapshot
from relens.evaluation.metrics import measure
from relens.inference.bundle import ModelCard
from relens.inference.preprocessing import model_input
from relens.inference.runtime import MAP_MIN_SCORE, ExportedModel
from relens.models.detect import label_frame
from relens.models.export import export_onnx
from relens.models.kinds import load_model
from relens.steps.ingest import start_run
from relens.steps.run import Request
from relens.store.store import Store
from relens.training.job import Job, Trained
from relens.training.rank import train
from relens_kernels import plain
from relens_pipeline.demo.scenes import Scenes, write_scenes

TOLERANCE = {torch.float32: 2e-4, torch.float16: 4e-3, torch.bfloat16: 1e-2}
CHECKED_SHAPES = {
    "js_divergence": [[(37, 131)] * 2, [(3, 9001)] * 2],
    "js_distance": [[(1, 512)] * 2, [(65, 4096)] * 2],
    "pairwise_js_distance": [[(19, 97), (33, 97)]],
    "gaussian_moments": [[(384, 4), (384,)], [(1031, 130), (1031,)]],
}
LARGE_TILE_SHAPES = [(1500, 33), (1501, 33)], [(2050, 1030), (3, 1030)]
# For each operator, inputs that fill an H100, and then the shapes of the gpu preset.
TIMED_SHAPES = {
    "js_divergence": [[(4096, 32768)] * 2, [(1, 512)] * 2],
    "pairwise_js_distance": [[(2048, 256)] * 2, [(768, 96), (256, 96)]],
    "gaussian_moments": [[(262144, 512), (262144,)], [(768, 32), (768,)]],
}
TINY_MODEL = "model={backbone: test_resnet, width: 16}"


def require(passed: bool, what: str) -> None:
    print(f"{'ok    ' if passed else 'FAILED'} {what}", flush=True)
    if not passed:
        sys.exit(1)


def row(what: str, measured: str, target: str) -> None:
    print(f"| {what} | {measured} | {target} |", flush=True)


def check_kernels(device: str) -> None:
    for name, cases in CHECKED_SHAPES.items():
        cases = [*cases, *LARGE_TILE_SHAPES] if name == "pairwise_js_distance" and device == "cuda" else cases
        for options in (
            [{"order": 4}] if name == "gaussian_moments" else [{"normalize": "l1"}, {"normalize": "softmax"}]
        ):
            ours, formula = (functools.partial(getattr(module, name), **options) for module in (fused, plain))
            for dtype, tolerance in TOLERANCE.items():
                error = np.max([worst_error(ours, formula, inputs_for(shapes, device, dtype)) for shapes in cases])
                require(error < tolerance, f"{name} {options} in {dtype}: error {error:.1e}")
        if device == "cuda":
            check_graph(name, cases[0])


def check_graph(name: str, shapes: list[tuple[int, ...]]) -> None:
    """Capture fails if the operator waits for the host."""
    operator, sample, inputs = getattr(fused, name), inputs_for(shapes, "cuda"), inputs_for(shapes, "cuda")
    graphed = torch.cuda.make_graphed_callables(lambda *tensors: operator(*tensors), tuple(sample))
    inputs[0].data.mul_(inputs[0].data)
    same = worst_error(graphed, getattr(plain, name), inputs) < TOLERANCE[torch.float32]
    require(same, f"{name} replays as a CUDA graph")


def check_adaptation(store: Store, scenes: Scenes, device: str) -> None:
    """Train a source model from nothing, adapt it to fog, and run the exported file."""
    settings = [
        "model={pretrained: false, size: 256}",
        "source={steps: 600, crop: 128}",
        "train={steps: 200, crop: 128}",
    ]
    if device == "cpu":
        settings += [TINY_MODEL, "source={steps: 150, batch: 8, learning_rate: 0.005}", "train={steps: 20, batch: 8}"]
    config = load_config("gpu", settings=settings)
    paths = {"source": str(scenes.source), "footage": [str(scenes.footage)], "holdout": str(scenes.holdout)}
    snapshots = start_run(store.location, Request(camera="", config=config, **paths)).snapshots
    holdout, map50 = Snapshot(store, str(snapshots.holdout)), []
    pictures = [holdout.picture(index, config.model.size) for index in range(len(holdout))]
    card = ModelCard(classes=holdout.classes, size=config.model.size, thresholds=[0.4] * len(holdout.classes))
    job, footage = Job(result_key="out", config=config, source=snapshots.source), Snapshot(store, snapshots.footage)
    for _ in "source", "adapted":
        train(store, job)
        weights = Trained.model_validate_json(store.read("out") or b"").weights
        model = load_model(store.blob(weights), config.model, len(card.classes))
        exported = ExportedModel(export_onnx(model, card))
        boxes = [label_frame(model, footage.picture(index, card.size), 0.05) for index in range(len(footage))]
        adapting = {"start": weights, "footage": footage.name, "source_boxes": store.put_blob(dump_labels(boxes))}
        job = job.model_copy(update=adapting)
        found = [exported.detect(picture, MAP_MIN_SCORE) for picture in pictures]
        map50.append(measure([frame.boxes for frame in holdout.frames], found).map50)
    require(map50[1] > map50[0], f"adaptation takes the exported model's mAP50 from {map50[0]:.3f} to {map50[1]:.3f}")
    best = model.to(device)(torch.from_numpy(model_input(pictures[0])).to(device))[1].max().item()
    require(
        abs(best - found[0][0].score) < 0.01, f"its best score is {found[0][0].score:.4f}, and {best:.4f} in PyTorch"
    )


def liger_jsd() -> Operator:
    from liger_kernel.ops.jsd import LigerJSDFunction

    return lambda a, b: LigerJSDFunction.apply(a.log_softmax(-1), b.log_softmax(-1))


def peak_bytes(operator: Operator, inputs: list[torch.Tensor]) -> int:
    torch.cuda.reset_peak_memory_stats()
    before = torch.cuda.memory_allocated()
    both_passes(operator, inputs)
    return torch.cuda.max_memory_allocated() - before


def time_kernels(device: str) -> None:
    calls = 10 if device == "cuda" else 1
    for name, (large, small) in TIMED_SHAPES.items():
        row_wise = name == "js_divergence"
        options = {"normalize": "softmax"} if row_wise else {}
        ours, eager = (functools.partial(getattr(module, name), **options) for module in (fused, plain))
        compiled = torch.compile(eager, dynamic=False, backend="inductor" if device == "cuda" else "eager")
        rivals = {"eager": eager, "torch.compile": compiled}
        targets = {"Liger": "2x"} if row_wise else {"eager": "10x", "torch.compile": "2x"}
        if row_wise and device == "cuda" and importlib.util.find_spec("liger_kernel"):
            rivals["Liger"] = liger_jsd()
        elif row_wise:
            row(f"{name} against Liger", "not measured: it needs a GPU and liger-kernel", "2x")
        for shapes in [large, small] if device == "cuda" else [small]:
            inputs, what = inputs_for(shapes, device), f"{name} {shapes[0]}"
            taken = seconds(functools.partial(both_passes, ours, inputs), device, calls)
            for rival, operator in rivals.items():
                ratio = seconds(functools.partial(both_passes, operator, inputs), device, calls) / taken
                target = targets.get(rival, "") if shapes is large else "1x"
                row(f"{what} against {rival}", f"{ratio:.2f}x, at {taken * 1e3:.3f} ms", target)
            if shapes is large and row_wise:
                copy = torch.empty_like(inputs[0])
                copying = seconds(functools.partial(copy.copy_, inputs[0].detach()), device, calls)
                # A copy moves the tensor twice. Both passes read both inputs, and two gradients are written: six times.
                row(f"{what}, share of copy bandwidth", f"{3 * copying / taken:.0%}", "80%")
            elif shapes is large:
                row(
                    f"{what}, share of eager's memory",
                    f"{peak_bytes(ours, inputs) / peak_bytes(eager, inputs):.1%}",
                    "10%",
                )


def busy_share(steps: Iterator[object], count: int) -> float:
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profile:
        elapsed = seconds_for(steps, count)
    on_gpu = [event.time_range for event in profile.events() if event.device_type == torch.autograd.DeviceType.CUDA]
    busy, reached = 0.0, 0.0
    for span in sorted(on_gpu, key=lambda one: one.start):
        busy += max(0, span.end - max(span.start, reached))
        reached = max(reached, span.end)
    return busy / 1e6 / elapsed


def time_steps(store: Store, scenes: Scenes, device: str) -> None:
    tiny = [TINY_MODEL, "train={batch: 4, crop: 64}"] if device == "cpu" else []
    count = 100 if device == "cuda" else 2

    def rate(loop: object, *settings: str) -> tuple[float, Iterator[object]]:
        job = timing_job(store, scenes.source, load_config("gpu", settings=[*tiny, *settings]), adapting=True)
        steps = loop(store, job, torch.device(device))
        seconds_for(steps, count)
        return count * job.schedule.batch / seconds_for(steps, count), steps

    baseline = rate(plain_steps)[0]
    for setting in ["train.compile=false", "train.compile=true"] if device == "cuda" else ["train.compile=false"]:
        ours, steps = rate(relens_steps, setting)
        row(
            f"adaptation step, {setting}, against a plain loop", f"{ours / baseline:.2f}x, at {ours:.0f} images/s", "2x"
        )
        if device == "cuda":
            row(f"GPU busy, {setting}", f"{busy_share(steps, count):.0%}", "90%")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--tiny", action="store_true")
    device = "cpu" if parser.parse_args().tiny else "cuda"
    if (device == "cuda") != torch.cuda.is_available():
        sys.exit(
            "There is no GPU; --tiny tries the script without one." if device == "cuda" else "--tiny is for a CPU."
        )
    print(torch.cuda.get_device_name() if device == "cuda" else "CPU, toy sizes", "with torch", torch.__version__)
    check_kernels(device)
    with tempfile.TemporaryDirectory() as folder:
        store, scenes = Store(Path(folder, "store"), create=True), write_scenes(Path(folder, "scenes"), holdout=30)
        check_adaptation(store, scenes, device)
        print("\n| what | measured | target |\n|---|---|---|")
        time_kernels(device)
        time_steps(store, scenes, device)


if __name__ == "__main__":
    main()
