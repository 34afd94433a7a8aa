"""Running the pipeline through `kfp.local`, in a process group of its own whose output goes to a log."""

import contextlib
import json
import os
import shlex
import signal
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from relens_components.processes import die_with_parent


def run_locally(parameters: dict[str, Any], log: Path) -> bool:
    """Whether the pipeline ran to its end. If this call is interrupted, so is every step."""
    log.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix="relens-run-") as folder, log.open("wb") as output:
        process = subprocess.Popen(
            [sys.executable, "-m", __name__, json.dumps(parameters), str(os.getpid())],
            cwd=folder,
            env=os.environ | {"TMPDIR": folder, "PYTHONUTF8": "1"},
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=subprocess.STDOUT,
            start_new_session=True,
        )
        try:
            return process.wait() == 0
        finally:
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.killpg(process.pid, signal.SIGTERM)
            process.wait()


def _main(parameters: dict[str, Any]) -> None:
    from kfp import local

    from relens_pipeline.graph import build_pipeline

    # kfp.local replaces "python3" with sys.executable, unquoted, in each command and in its parameters. That breaks an
    # environment with a space in its path, and any input under a folder such as python3.11. So the name is made its own
    # replacement, and leads to this interpreter.
    python = Path("python3").absolute()
    python.write_text(f'#!/bin/sh\nexec {shlex.quote(sys.executable)} "$@"\n')
    python.chmod(0o700)
    os.environ["PATH"] = f"{python.parent}{os.pathsep}{os.environ.get('PATH', os.defpath)}"
    sys.executable = python.name

    local.init(runner=local.SubprocessRunner(use_venv=False), pipeline_root="outputs")
    build_pipeline()(**parameters)


if __name__ == "__main__":
    die_with_parent(int(sys.argv[2]))
    _main(json.loads(sys.argv[1]))
