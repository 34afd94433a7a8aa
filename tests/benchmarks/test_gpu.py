import os
import subprocess
import sys
from pathlib import Path


def test_the_gpu_benchmark_runs_at_toy_sizes_with_no_download():
    script = Path(__file__).parents[2] / "benchmarks/gpu.py"
    environment = os.environ | {"CUDA_VISIBLE_DEVICES": "", "HF_HUB_OFFLINE": "1"}
    done = subprocess.run([sys.executable, script, "--tiny"], env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "ok     adaptation takes" in done.stdout
    assert "| adaptation step" in done.stdout
