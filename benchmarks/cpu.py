"""Print the table of CPU speed targets. Each contender runs alone in a fresh process, and they take turns.

    python benchmarks/cpu.py --source LABELS.json [--only step supervised pairs overhead]

Ultralytics is measured if it is installed. To stand in for a CPU without bf16, set
ONEDNN_MAX_CPU_ISA=AVX2 ATEN_CPU_CAPABILITY=avx2.
"""

import argparse
import functools
import importlib.util
import json
import os
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from relens_components.processes import ALLOCATOR

ROUNDS, WARM_UP, STEPS = 3, 20, 20
PAIRS = (512, 1024)


def loop_rate(loop: str, schedule: str, source: Path, folder: Path) -> dict[str, float]:
    import loops
    import torch
    from torch.utils.flop_counter import FlopCounterMode

    from relens.config import load_config
    from relens.models.one_stage import OneStageDetector
    from relens.store.store import Store

    store, config = Store(folder / "store", create=True), load_config("cpu")
    job = loops.timing_job(store, source, config, adapting=schedule == "train")
    steps = getattr(loops, f"{loop}_steps")(store, job, torch.device("cpu"))
    loops.seconds_for(steps, WARM_UP)
    rate = STEPS * job.schedule.batch / loops.seconds_for(steps, STEPS)
    with FlopCounterMode(display=False) as counter:
        OneStageDetector(config.model, 4).eval()(torch.zeros(1, job.schedule.crop, job.schedule.crop, 3))
    return {"rate": rate, "gflops": counter.get_total_flops() / 1e9}


def pairs_cost(form: str) -> dict[str, float]:
    from operators import both_passes, inputs_for, seconds

    import relens_kernels
    from relens_kernels import plain

    operator = (plain if form == "plain" else relens_kernels).pairwise_js_distance
    both_passes(operator, inputs_for([(2, 8)] * 2, "cpu"))  # Loads the libraries, which are not the operator's memory.
    inputs, before = inputs_for([PAIRS] * 2, "cpu"), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    taken = seconds(functools.partial(both_passes, operator, inputs), "cpu", rounds=1)
    return {"seconds": taken, "mib": (resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before) / 1024}


def contend(name: str, source: Path, folder: Path) -> dict[str, float]:
    who, _, what = name.partition(":")
    if who == "ultralytics":
        from ultralytics_loop import ultralytics_rate

        return ultralytics_rate(source, folder, WARM_UP, STEPS)
    return pairs_cost(who) if what == "pairs" else loop_rate(who, what, source, folder)


def side_by_side(source: Path, *names: str) -> list[dict[str, float]]:
    """Each contender's median figures. relens's loop gets the allocator settings that its TorchX job gives it."""
    results: dict[str, list[dict[str, float]]] = {name: [] for name in names}
    with tempfile.TemporaryDirectory() as folder:
        for name in names * ROUNDS:
            environment = os.environ | (ALLOCATOR if name in ("relens:train", "relens:source") else {})
            command = [sys.executable, __file__, "--source", source, "--contender", name, folder]
            done = subprocess.run(command, env=environment, capture_output=True, text=True)
            if done.returncode:
                sys.exit(done.stderr)
            results[name].append(json.loads(done.stdout.splitlines()[-1]))
    return [{key: statistics.median(run[key] for run in runs) for key in runs[0]} for runs in results.values()]


def command_seconds(*arguments: object) -> float:
    started = time.perf_counter()
    done = subprocess.run([Path(sys.executable).with_name("relens"), *map(str, arguments)], capture_output=True)
    if done.returncode not in (0, 3):
        sys.exit(done.stderr.decode())
    return time.perf_counter() - started


def overhead_seconds() -> float:
    """A whole run with the real backbone and labeller, from an empty store, with next to no work in any step."""
    from relens_pipeline.demo.scenes import write_scenes

    with tempfile.TemporaryDirectory() as folder:
        scenes = write_scenes(Path(folder), source=2, footage=2, holdout=2)
        inputs = "--source", scenes.source, "--footage", scenes.footage, "--holdout", scenes.holdout
        settings = "--set", "source.steps=1", "--set", "train.steps=1", "--preset", "cpu"
        return command_seconds("adapt", "camera", *inputs, *settings, "--store", Path(folder, "store"))


def main() -> None:
    tables = ["step", "supervised", "pairs", "overhead"]
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--source", type=Path, required=True, help="a COCO file of traffic frames")
    parser.add_argument("--only", nargs="+", choices=tables, default=tables)
    parser.add_argument("--contender", nargs=2, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.contender:
        print(f"\n{json.dumps(contend(options.contender[0], options.source, Path(options.contender[1])))}")
        return

    def compare(what: str, ours: float, theirs: float, unit: str) -> None:
        print(f"| {what} | {ours:.3g} {unit} | {theirs:.4g} {unit} | {ours / theirs:.3g} |", flush=True)

    print("| what | relens | alternative | ratio |\n|---|---|---|---|")
    if "step" in options.only:
        ours, theirs = side_by_side(options.source, "relens:train", "plain:train")
        compare("adaptation step against a plain fp32 loop", ours["rate"], theirs["rate"], "images/s")
    if "supervised" in options.only and importlib.util.find_spec("ultralytics"):
        ours, theirs = side_by_side(options.source, "relens:source", "ultralytics")
        what = f"supervised training ({ours['gflops']:.1f} GFLOPs) against Ultralytics ({theirs['gflops']:.1f})"
        compare(what, ours["rate"], theirs["rate"], "images/s")
    elif "supervised" in options.only:
        print("| supervised training | not measured: Ultralytics is not installed | | |")
    if "pairs" in options.only:
        ours, theirs = side_by_side(options.source, "relens:pairs", "plain:pairs")
        compare("all-pairs JS against eager, time", ours["seconds"], theirs["seconds"], "s")
        compare("all-pairs JS against eager, memory", ours["mib"], theirs["mib"], "MiB")
    if "overhead" in options.only:
        print(f"| the pipeline's overhead | {statistics.median(overhead_seconds() for _ in range(ROUNDS)):.1f} s | | |")
        print(f"| relens --help | {statistics.median(command_seconds('--help') for _ in range(9)):.2f} s | | |")


if __name__ == "__main__":
    main()
