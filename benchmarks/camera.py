"""Adapt street to a real camera from an empty store, through the installed command, and report time and memory.

python benchmarks/camera.py --data CAMERAS_FOLDER [--target toll-day] [--store FOLDER]
"""

import argparse
import contextlib
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil


def family_bytes(process: psutil.Process) -> int:
    total = 0
    with contextlib.suppress(psutil.NoSuchProcess):
        for member in [process, *process.children(recursive=True)]:
            total += member.memory_info().rss
    return total


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--data", type=Path, required=True, help="the folder that holds street/, toll-day/ and the rest"
    )
    parser.add_argument("--source", default="street")
    parser.add_argument("--target", default="toll-day")
    parser.add_argument("--store", help="keep the store here; one that has the source model reuses it")
    options = parser.parse_args()
    source, target = options.data / options.source, options.data / options.target
    with tempfile.TemporaryDirectory() as scratch:
        command = [
            *(Path(sys.executable).with_name("relens"), "adapt", options.target, "--source", source / "train.json"),
            *("--footage", target / "train", "--holdout", target / "test.json"),
            *("--store", options.store or scratch, "--json"),
        ]
        started, peak = time.monotonic(), 0
        with psutil.Popen(command, stdout=subprocess.PIPE) as process:
            while process.poll() is None:
                peak = max(peak, family_bytes(process))
                time.sleep(0.5)
            outcome = json.load(process.stdout)
        seconds = time.monotonic() - started
        if "error" in outcome:
            sys.exit(1)
        run = json.loads(Path(outcome["report"]).with_name("run.json").read_bytes())
    per_class = {
        name: {label: round(one["map50"], 3) for label, one in contender["metrics"]["per_class"].items()}
        for name, contender in run["contest"].items()
        if contender
    }
    result = {name: outcome[name] for name in ("promoted", "map50", "tau", "frozen_layers", "trained")} | {
        "per_class": per_class,
        "seconds": round(seconds),
        "peak_gib": round(peak / 2**30, 2),
        "step_seconds": {name: round(step["seconds"], 1) for name, step in run["steps"].items()},
    }
    print(json.dumps(result, indent=1))


if __name__ == "__main__":
    main()
