"""An exported detector with its convolutions in INT8."""

import logging
import tempfile
from collections.abc import Iterable
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import onnx

from relens.inference.bundle import INPUT, ModelCard
from relens.inference.engines import onnx_runtime
from relens.models.export import with_card


def quantise(model: bytes, images: Iterable[np.ndarray]) -> bytes:
    """`images` are inputs of the model, which set the ranges of its activations."""
    onnx_runtime()
    from onnxruntime.quantization import QuantType, quantize_static

    exported, feeds = onnx.load_from_string(model), ({INPUT: one} for one in images)
    card = ModelCard.model_validate_json(exported.metadata_props[0].value)
    # A residual sum is quantised. The sums that make logits and boxes are not.
    rectified = {node.input[0] for node in exported.graph.node if node.op_type == "Relu"}
    other_sums = [
        node.name for node in exported.graph.node if node.op_type == "Add" and node.output[0] not in rectified
    ]
    with tempfile.TemporaryDirectory(prefix="relens-") as folder:
        logging.disable(logging.WARNING)  # Its advice is for files that have not had their norms folded.
        try:
            quantize_static(
                exported,
                Path(folder, "int8.onnx"),
                SimpleNamespace(get_next=lambda: next(feeds, None)),
                op_types_to_quantize=["Conv", "Add", "Relu", "MaxPool"],
                nodes_to_exclude=other_sums,
                per_channel=True,
                reduce_range=True,  # Without VNNI, a CPU overflows on weights of eight bits.
                activation_type=QuantType.QUInt8,
                extra_options={"QuantizeBias": False},
            )
        finally:
            logging.disable(logging.NOTSET)
        return with_card(onnx.load(Path(folder, "int8.onnx")), card.model_copy(update={"int8": True}))
