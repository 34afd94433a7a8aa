"""A version as a TorchServe model archive, with the config that serves it on loopback."""

import importlib.resources
import json
import zipfile
from pathlib import Path

from relens.store.registry import Camera, Version
from relens_serving.uploads import MAX_BODY_BYTES

_MODULES = (
    *("__init__", "errors", "data/__init__", "data/pictures", "data/records", "data/zones", "inference/__init__"),
    *("inference/bundle", "inference/engines", "inference/preprocessing", "inference/runtime", "inference/suppression"),
)
REQUIREMENTS = "numpy", "openvino", "pillow", "pydantic", "pyyaml"
_MODEL_CONFIG = "minWorkers: 1\nmaxWorkers: 1\nbatchSize: 4\nmaxBatchDelay: 1\n"
_SERVER_CONFIG = f"""inference_address=http://127.0.0.1:8080
management_address=http://127.0.0.1:8081
metrics_address=http://127.0.0.1:8082
grpc_inference_address=127.0.0.1
grpc_management_address=127.0.0.1
max_request_size={MAX_BODY_BYTES}
disable_system_metrics=true
"""


def write_archive(camera: Camera, version: Version, out: Path) -> Path:
    """Write the `.mar` to `out`, and return the path of the config beside it."""
    model = {
        "modelName": camera.name,
        "modelVersion": str(version.number),
        "serializedFile": "model.onnx",
        "handler": "relens_handler.py",
        "configFile": "model-config.yaml",
        "requirementsFile": "requirements.txt",
    }
    onnx, library = camera.store.blob(version.checksum), importlib.resources.files("relens")
    with zipfile.ZipFile(out, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr("MAR-INF/MANIFEST.json", json.dumps({"runtime": "python", "model": model}))
        archive.writestr(model["serializedFile"], onnx)
        archive.writestr(model["handler"], (importlib.resources.files(__package__) / "handler.py").read_bytes())
        archive.writestr(model["configFile"], _MODEL_CONFIG)
        archive.writestr(model["requirementsFile"], "\n".join(REQUIREMENTS))
        for module in _MODULES:
            archive.writestr(f"relens/{module}.py", (library / f"{module}.py").read_bytes())
    config = out.with_suffix(".properties")
    config.write_text(_SERVER_CONFIG)
    return config
