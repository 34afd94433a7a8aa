"""The libraries that run an ONNX file: OpenVINO on a CPU, and ONNX Runtime on CUDA."""

import contextlib
import functools
import importlib.metadata
import math
import os
import queue
import shutil
import sys
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from relens.inference.bundle import INPUT, METADATA_KEY

_SHAPES_KEPT = 300  # Compiled operators. A model has about a hundred for each shape of frame that it has seen.


class Engine(Protocol):
    """Threads may share one."""

    card: str

    def run(self, images: np.ndarray, outputs: list[str]) -> list[np.ndarray]: ...


def cores() -> int:
    """Those that this process may use. A pod sees all of its node's, and is throttled to its limit."""
    count = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    with contextlib.suppress(OSError, ValueError):
        quota, period = map(int, Path("/sys/fs/cgroup/cpu.max").read_text().split())
        return min(count, math.ceil(quota / period))
    return count


class OpenVino(Engine):
    """`streams` calls can run at once, on `threads` threads in all. By default one call has every core."""

    def __init__(self, model: bytes, threads: int = 0, streams: int = 1) -> None:
        read = _core().read_model(model)
        self.card = read.get_rt_info(["framework", METADATA_KEY]).astype(str)
        settings = {
            "INFERENCE_PRECISION_HINT": "f32",  # It would take bf16 where it can, and machines would disagree.
            "INFERENCE_NUM_THREADS": threads or cores(),
            "NUM_STREAMS": streams,
            "ENABLE_CPU_PINNING": False,
            "CPU_RUNTIME_CACHE_CAPACITY": _SHAPES_KEPT,
        }
        self._compiled = _core().compile_model(read, "CPU", settings)
        self._idle: queue.SimpleQueue[Any] = queue.SimpleQueue()

    def run(self, images: np.ndarray, outputs: list[str]) -> list[np.ndarray]:
        try:
            request = self._idle.get_nowait()
        except queue.Empty:
            request = self._compiled.create_infer_request()
        results = request.infer([images], share_inputs=True)
        self._idle.put(request)
        return [results[name] for name in outputs]


class Cuda(Engine):
    def __init__(self, model: bytes) -> None:
        self._session = onnx_session(model, ["CUDAExecutionProvider", "CPUExecutionProvider"])
        self.card = self._session.get_modelmeta().custom_metadata_map[METADATA_KEY]

    def run(self, images: np.ndarray, outputs: list[str]) -> list[np.ndarray]:
        return self._session.run(outputs, {INPUT: images})


@functools.cache
def has_cuda() -> bool:
    return bool(shutil.which("nvidia-smi") and any(importlib.metadata.distributions(name="onnxruntime-gpu")))


def onnx_runtime() -> Any:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # Read when the library is imported.
    import onnxruntime

    return onnxruntime


def onnx_session(model: bytes | str, providers: list[str] | None = None) -> Any:
    options = onnx_runtime().SessionOptions()
    # Idle threads would otherwise spin on the cores that decode the next frame.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    return onnx_runtime().InferenceSession(model, options, providers=providers or ["CPUExecutionProvider"])


@functools.cache
def _core() -> Any:
    # Importing OpenVINO's converter sends telemetry. The runtime does without it.
    sys.modules.setdefault("openvino.tools.ovc", None)  # type: ignore[arg-type]
    import openvino

    return openvino.Core()
