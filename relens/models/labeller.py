"""Detectors from `transformers`, which label frames in their own classes."""

from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
import transformers
from torch import nn
from torch.nn.utils.fusion import fuse_conv_bn_weights
from torchvision.ops import box_convert

from relens.data.labels import Labels
from relens.data.pictures import Picture
from relens.hardware import best_device, has_bf16, placed

_MEAN, _STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


class TransformersDetector:
    """Any detector of `transformers`, with the resizing and the decoding that its own processor does."""

    def __init__(self, folder: Path, min_score: float) -> None:
        self._device, self._min_score = best_device(), min_score
        self._model = _pretrained(folder).to(self._device)
        self._processor = transformers.AutoImageProcessor.from_pretrained(folder, trust_remote_code=False)

    @torch.inference_mode()
    def label(self, picture: Picture) -> Labels:
        outputs = self._model(**self._processor(picture.image, return_tensors="pt").to(self._device))
        sizes = [(picture.height, picture.width)]
        (found,) = self._processor.post_process_object_detection(outputs, self._min_score, sizes)
        scores = F.one_hot(found["labels"], self._model.config.num_labels) * found["scores"][:, None]
        return Labels(found["boxes"].cpu().numpy().clip(0, sizes[0][::-1] * 2), scores.cpu().numpy())


class Detr:
    """The original DETR, at the size of the picture that it is given."""

    def __init__(self, folder: Path, min_score: float) -> None:
        self._device, self._min_score, model = best_device(), min_score, _pretrained(folder)
        _fold_norms(model)
        self._model: Any = placed(model, self._device)
        if has_bf16(self._device):
            # The heads stay in fp32: in bf16 a box's edge could fall only on every second or third pixel.
            self._model.model.bfloat16()

    @torch.inference_mode()
    def label(self, picture: Picture) -> Labels:
        """Boxes with the probability of each of the labeller's classes."""
        pixels = torch.from_numpy(np.array(picture.image))[None].to(self._device) / 255
        pixels = (pixels - pixels.new_tensor(_MEAN)) / pixels.new_tensor(_STD)
        queries = self._model.model(pixels.permute(0, 3, 1, 2).to(self._model.model.dtype)).last_hidden_state[0].float()
        scores = self._model.class_labels_classifier(queries).softmax(-1)[:, :-1]
        xyxy = box_convert(self._model.bbox_predictor(queries).sigmoid(), "cxcywh", "xyxy").clamp(0, 1)
        xyxy *= xyxy.new_tensor([picture.width, picture.height] * 2)
        kept = scores.sum(-1) >= self._min_score
        return Labels(xyxy[kept].cpu().numpy(), scores[kept].cpu().numpy())


def _pretrained(folder: Path) -> Any:
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    return transformers.AutoModelForObjectDetection.from_pretrained(
        folder, use_safetensors=True, trust_remote_code=False, dtype=torch.float32
    )


def _fold_norms(model: nn.Module) -> None:
    """Fold each frozen norm into the convolution before it. On a CPU the norms cost more than the convolutions."""
    for parent in list(model.modules()):
        for (_, convolution), (name, child) in pairwise(list(parent.named_children())):
            if isinstance(convolution, nn.Conv2d) and type(child).__name__ == "DetrFrozenBatchNorm2d":
                norm: Any = child
                convolution.weight, convolution.bias = fuse_conv_bn_weights(
                    convolution.weight,
                    convolution.bias,
                    norm.running_mean,
                    norm.running_var,
                    1e-5,
                    norm.weight,
                    norm.bias,
                )
                setattr(parent, name, nn.Identity())
