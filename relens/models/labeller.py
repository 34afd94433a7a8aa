"""A pretrained DETR that labels frames in its own classes."""

from itertools import pairwise
from typing import Any

import numpy as np
import torch
from torch import nn
from torch.nn.utils.fusion import fuse_conv_bn_weights
from torchvision.ops import box_convert

from relens.data.labels import Labels
from relens.data.pictures import Picture
from relens.hardware import best_device, has_bf16, placed
from relens.weights import hub_file

_LEAST_SCORE = 0.1
_MEAN, _STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


class Labeller:
    def __init__(self, name: str) -> None:
        import transformers

        transformers.logging.set_verbosity_error()
        transformers.logging.disable_progress_bar()
        self._device = best_device()
        settings = transformers.DetrConfig.from_json_file(hub_file(name, "config.json"))
        model = transformers.DetrForObjectDetection.from_pretrained(hub_file(name).parent, config=settings)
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
        kept = scores.sum(-1) >= _LEAST_SCORE
        return Labels(xyxy[kept].cpu().numpy(), scores[kept].cpu().numpy())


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
