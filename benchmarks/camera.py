"""Adapt to a real camera with the default settings, through the installed command. Then measure it.

python benchmarks/camera.py --data CAMERAS --store STORE [--source street] [--target toll-day] [--holdout]
"""

import argparse
import contextlib
import json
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


def relens(*arguments: object) -> tuple[dict, float, int]:
    """The command's result, its seconds, and the peak memory of all its processes."""
    command = [Path(sys.executable).with_name("relens"), *map(str, arguments), "--json"]
    started, peak = time.monotonic(), 0
    with tempfile.TemporaryFile() as output, psutil.Popen(command, stdout=output) as process:
        while process.poll() is None:
            peak = max(peak, family_bytes(process))
            time.sleep(0.5)
        output.seek(0)
        result = json.load(output)
    if "error" in result:
        sys.exit(1)
    return result, time.monotonic() - started, peak


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="the folder that holds street/ and the rest")
    parser.add_argument("--store", required=True, help="one that has the source model reuses it")
    parser.add_argument("--source", default="street")
    parser.add_argument("--target", default="toll-day")
    parser.add_argument("--holdout", action="store_true", help="give the gate the test frames")
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE")
    options = parser.parse_args()
    source, target, store = options.data / options.source, options.data / options.target, f"--store={options.store}"
    inputs = ["--source", source / "train.json", "--footage", target / "train"]
    inputs += ["--holdout", target / "test.json"] * options.holdout + [f"--set={one}" for one in options.set]
    outcome, seconds, peak = relens("adapt", options.target, *inputs, store)
    with tempfile.NamedTemporaryFile(suffix=".json") as found:
        version = f"--version={outcome['version']}"
        relens(
            "predict", options.target, target / "test.json", "--out", found.name, "--min-score=0.001", version, store
        )
        measured = relens("evaluate", "--truth", target / "test.json", "--detections", found.name)[0]
    result = {name: outcome[name] for name in ("promoted", "reasons", "tau", "trained")} | {
        "ap50": {name: round(one["map50"], 3) for name, one in measured["per_class"].items()},
        "seconds": round(seconds),
        "peak_gib": round(peak / 2**30, 2),
    }
    print(json.dumps(result, indent=1))


if __name__ == "__main__":
    main()
