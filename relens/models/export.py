"""A model as one ONNX file, for any frame shape."""

import io
import warnings

import onnx
import torch

from relens.inference.bundle import INPUT, METADATA_KEY, OUTPUTS, ModelCard
from relens.inference.preprocessing import DESCRIPTIONS
from relens.models.model import Model


def export_onnx(model: Model, card: ModelCard) -> bytes:
    batch = {0: "batch"} if model.any_batch_size else {}
    example, file = torch.zeros(1 + len(batch), 64, 96, 3, dtype=torch.uint8), io.BytesIO()
    outputs = batch | ({1: "positions"} if card.task == "detect" else {})
    axes = {INPUT: batch | {1: "height", 2: "width"}} | dict.fromkeys(OUTPUTS[card.task], outputs)
    with warnings.catch_warnings(action="ignore"):
        # The tracing exporter takes under a second where torch.export takes many. It warns of each size that it fixes,
        # and the tests check that only the batch size of Faster R-CNN and SSD is fixed.
        torch.onnx.export(
            model.eval(),
            (example,),
            file,  # type: ignore[arg-type]
            input_names=[INPUT],
            output_names=OUTPUTS[card.task],
            dynamic_axes=axes,
            opset_version=18,
            dynamo=False,
        )
    exported = onnx.load_from_string(file.getvalue())
    about = {"any_batch_size": model.any_batch_size, "preprocessing": DESCRIPTIONS[card.task]}
    return with_card(exported, card.model_copy(update=about))


def with_card(model: onnx.ModelProto, card: ModelCard) -> bytes:
    onnx.helper.set_model_props(model, {METADATA_KEY: card.model_dump_json()})
    return model.SerializeToString()
