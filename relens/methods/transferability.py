"""DAGTL's Algorithm 1: the τ-score, and the first layer that it leaves free to learn."""

import math

import numpy as np
import torch
import torch.nn.functional as F
from PIL import Image
from torch import Tensor

from relens.data.labels import Labels
from relens.data.snapshot import Snapshot
from relens.hardware import mixed_precision
from relens.models.model import Model
from relens_kernels import js_distance

_SAMPLES = 5  # The paper's R_s.
_DRAWS = 200
_CROPS_PER_CLASS = 64
_CROP_SIDE = 96


@torch.inference_mode()
def class_features(
    detector: Model, snapshot: Snapshot, labels: list[Labels], long_side: int, seed: int
) -> dict[int, Tensor]:
    """For each class that has boxes, the pooled backbone features [boxes, D] of a sample of them."""
    random, device = np.random.default_rng(seed), detector.mean.device
    boxes: dict[int, list[tuple[int, np.ndarray]]] = {}
    for index, frame in enumerate(labels):
        size = [snapshot.frames[index].width, snapshot.frames[index].height] * 2
        for xyxy, scores in zip(frame.xyxy.clip(0, size), frame.scores, strict=True):
            if scores.any() and (xyxy[2:] > xyxy[:2]).all():
                boxes.setdefault(int(scores.argmax()), []).append((index, xyxy))
    features = {}
    for label, found in sorted(boxes.items()):
        crops = []
        for choice in random.permutation(len(found))[:_CROPS_PER_CLASS]:
            index, xyxy = found[choice]
            picture = snapshot.picture(index, long_side)
            region = tuple(np.minimum(xyxy * picture.scale_xyxy, picture.image.size * 2))
            crops.append(picture.image.resize((_CROP_SIDE, _CROP_SIDE), Image.Resampling.BILINEAR, box=region))
        with mixed_precision(device):
            features[label] = detector.encode(torch.from_numpy(np.array(crops)).to(device))[-1].float().mean((2, 3))
    return features


def nearest_prototypes(source: Tensor, classes: Tensor, target: Tensor) -> Tensor:
    """For each row of `target`, the class whose mean in `source` it is closest to in angle."""
    prototypes = F.one_hot(classes).T.float() @ F.normalize(source)
    return (F.normalize(target) @ F.normalize(prototypes).T).argmax(dim=1)


def by_class(features: Tensor, classes: Tensor) -> dict[int, Tensor]:
    return {label: features[classes == label] for label in classes.unique().tolist()}


def class_similarities(source: dict[int, Tensor], target: dict[int, Tensor], seed: int) -> dict[int, float]:
    """1 − JS distance between the domains' mean features (Eq. 1 to 3), over many draws, for each class in both."""
    random = torch.Generator().manual_seed(seed)

    def means(features: Tensor) -> Tensor:
        return features[torch.rand(_DRAWS, len(features), generator=random).argsort(dim=1)[:, :_SAMPLES]].mean(dim=1)

    shared = sorted(source.keys() & target.keys())
    return {label: 1 - js_distance(means(source[label]), means(target[label])).mean().item() for label in shared}


def first_trained_layer(tau: float, layers: int) -> int:
    """Eq. 7, counting from 1."""
    return max(1, math.floor(tau * layers))
