"""Each kind of model by its name in the config, and a model's weights as safetensors bytes."""

from pathlib import Path

import safetensors.torch

from relens.config import ModelConfig
from relens.models.classifier import Classifier
from relens.models.faster_rcnn import FasterRcnn
from relens.models.model import Model
from relens.models.one_stage import OneStageDetector
from relens.models.ssd import Ssd

KINDS: dict[str, type[Model]] = {
    "one-stage": OneStageDetector,
    "faster-rcnn": FasterRcnn,
    "ssd": Ssd,
    "classifier": Classifier,
}


def build_model(config: ModelConfig, classes: int, backbone_weights: Path | None = None) -> Model:
    return KINDS[config.kind](config, classes, backbone_weights)


def dump_model(model: Model) -> bytes:
    return safetensors.torch.save({name: value.cpu().contiguous() for name, value in model.state_dict().items()})


def load_model(weights: bytes, config: ModelConfig, classes: int) -> Model:
    model = build_model(config, classes)
    model.load_state_dict(safetensors.torch.load(weights))
    return model.eval()
