"""Running the pipeline through `kfp.local`, in a process group of its own whose output goes to a log."""

import contextlib
import json
import os
import shlex
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

from relens.errors import StoreError
from relens.failures import STOPPED, Failure
from relens.store.store import Store
from relens_components.processes import die_with_parent


def run_locally(parameters: dict[str, Any], store: Store, log_key: str) -> Failure | None:
    """Why the pipeline failed, if it did. If this call is interrupted, so is every step."""
    with tempfile.TemporaryDirectory(prefix="relens-run-") as folder:
        process = subprocess.Popen(
            [sys.executable, "-m", __name__, json.dumps(parameters), str(os.getpid())],
            cwd=folder,
            env=os.environ | {"TMPDIR": folder, "PYTHONUTF8": "1"},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,  # In memory, so that a full disk cannot hide the cause.
            stderr=subprocess.STDOUT,
            start_new_session=True,
        )
        try:
            log = process.communicate()[0]
        finally:
            _end(process)
    where = ""
    with contextlib.suppress(StoreError):
        store.write(log_key, log)
        where = f" The log is {store.uri(log_key)}"
    if process.returncode == 0:
        return None
    failures = Failure.all_in(log.decode(errors="replace"))
    failure = next((one for one in failures if one.final), failures[0] if failures else Failure(message=STOPPED))
    return failure if failure.bad_input else failure.model_copy(update={"message": failure.message + where})


def _end(process: subprocess.Popen[bytes]) -> None:
    """Steps get a moment to cancel their job and give up their lease."""
    with contextlib.suppress(ProcessLookupError, PermissionError):
        os.killpg(process.pid, signal.SIGTERM)
        process.wait()
        for _ in range(100):
            os.killpg(process.pid, 0)
            time.sleep(0.05)
        os.killpg(process.pid, signal.SIGKILL)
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
