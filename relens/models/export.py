"""A detector as one ONNX file, for any batch size and any frame shape."""

import io
import warnings

import onnx
import torch

from relens.inference.bundle import INPUT, METADATA_KEY, OUTPUTS, ModelCard
from relens.models.one_stage import OneStageDetector


def export_onnx(detector: OneStageDetector, card: ModelCard) -> bytes:
    example, file = torch.zeros(2, 64, 96, 3, dtype=torch.uint8), io.BytesIO()
    axes = {INPUT: {0: "batch", 1: "height", 2: "width"}} | {name: {0: "batch", 1: "positions"} for name in OUTPUTS}
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
        # The tracing exporter takes under a second on a model with no control flow; torch.export takes many.
        torch.onnx.export(
            detector.eval(),
            (example,),
            file,  # type: ignore[arg-type]
            input_names=[INPUT],
            output_names=OUTPUTS,
            dynamic_axes=axes,
            opset_version=18,
            dynamo=False,
        )
    model = onnx.load_from_string(file.getvalue())
    onnx.helper.set_model_props(model, {METADATA_KEY: card.model_dump_json()})
    return model.SerializeToString()
