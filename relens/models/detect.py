"""A detector's boxes on whole frames, before it is exported."""

import numpy as np
import torch

from relens.data.labels import Labels
from relens.data.pictures import Picture
from relens.hardware import mixed_precision
from relens.inference.preprocessing import model_input
from relens.models.boxes import best_boxes
from relens.models.model import Model

_CANDIDATES = 600


@torch.inference_mode()
def label_frame(detector: Model, picture: Picture, min_score: float) -> Labels:
    device = detector.mean.device
    with mixed_precision(device):
        xyxy, scores = detector(torch.from_numpy(model_input(picture)).to(device))
    count = min(_CANDIDATES, int((scores.amax(-1) >= min_score).sum()) + 1)
    boxes, classes = (values[0].cpu().numpy() for values in best_boxes(xyxy, scores, count, min_score))
    boxes = (boxes / picture.scale_xyxy).clip(0, [picture.width, picture.height] * 2).astype(np.float32)
    kept = (boxes[:, 2:] > boxes[:, :2]).all(axis=1)
    return Labels(boxes[kept], classes[kept])
