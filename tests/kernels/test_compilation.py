import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest


def test_every_launch_compiles_for_a100_and_h100_without_spilling():
    pytest.importorskip("triton", reason="Triton runs on Linux only")
    environment = {name: value for name, value in os.environ.items() if name != "TRITON_INTERPRET"}

    def compiled(architecture):
        command = [sys.executable, Path(__file__).with_name("compile_for_gpus.py"), architecture]
        return [json.loads(line) for line in subprocess.check_output(command, env=environment).splitlines()]

    with ThreadPoolExecutor() as pool:
        for launches in pool.map(compiled, ["80", "90"]):
            assert len({launch["kernel"] for launch in launches}) == 6
            assert [launch for launch in launches if launch["spilled"]] == []
