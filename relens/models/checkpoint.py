"""A detector's weights as safetensors bytes."""

import safetensors.torch

from relens.config import ModelConfig
from relens.models.one_stage import OneStageDetector


def dump_detector(detector: OneStageDetector) -> bytes:
    return safetensors.torch.save({name: value.cpu().contiguous() for name, value in detector.state_dict().items()})


def load_detector(weights: bytes, config: ModelConfig, classes: int) -> OneStageDetector:
    detector = OneStageDetector(config, classes)
    detector.load_state_dict(safetensors.torch.load(weights))
    return detector.eval()
