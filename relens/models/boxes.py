"""Box geometry on tensors of any leading shape, with no step that waits for the host."""

import math

import torch
from torch import Tensor

_EPSILON = 1e-7


def iou(a_xyxy: Tensor, b_xyxy: Tensor) -> Tensor:
    """Intersection over union of [..., 4] and [..., 4], broadcast."""
    a_left, a_top, a_right, a_bottom = a_xyxy.unbind(-1)
    b_left, b_top, b_right, b_bottom = b_xyxy.unbind(-1)
    width = (torch.minimum(a_right, b_right) - torch.maximum(a_left, b_left)).clamp(min=0)
    height = (torch.minimum(a_bottom, b_bottom) - torch.maximum(a_top, b_top)).clamp(min=0)
    shared = width * height
    areas = (a_right - a_left) * (a_bottom - a_top) + ((b_right - b_left) * (b_bottom - b_top) + _EPSILON)
    return shared / (areas - shared)


def ciou_loss(predicted_xyxy: Tensor, true_xyxy: Tensor) -> Tensor:
    """DAB's Eq. 15: 1 − IoU + ρ²/c² + αv."""
    overlap = iou(predicted_xyxy, true_xyxy)
    low, high = predicted_xyxy.split(2, dim=-1)
    true_low, true_high = true_xyxy.split(2, dim=-1)
    centres = ((low + high - true_low - true_high) / 2).square().sum(-1)
    diagonal = (torch.maximum(high, true_high) - torch.minimum(low, true_low)).square().sum(-1)
    angles = [torch.atan(size[..., 0] / (size[..., 1] + _EPSILON)) for size in (high - low, true_high - true_low)]
    aspect = 4 / math.pi**2 * (angles[0] - angles[1]).square()
    alpha = (aspect / (1 - overlap + aspect + _EPSILON)).detach()
    return 1 - overlap + centres / (diagonal + _EPSILON) + alpha * aspect


def best_boxes(xyxy: Tensor, scores: Tensor, count: int, min_score: float) -> tuple[Tensor, Tensor]:
    """Fast NMS with fixed shapes: [B, N, 4] and [B, N, C] to [B, count, 4] and [B, count, C].

    A box that is under `min_score`, or that overlaps a better one, comes back as zeros.
    """
    best, order = scores.amax(-1).topk(min(count, scores.shape[1]))
    xyxy, scores = (values.take_along_dim(order[..., None], dim=1) for values in (xyxy, scores))
    overlap = iou(xyxy[:, :, None], xyxy[:, None]).triu(diagonal=1).amax(dim=1)
    kept = ((best >= min_score) & (overlap < 0.5))[..., None]
    return xyxy * kept, scores * kept


def pool_votes(xyxy: Tensor, scores: Tensor) -> tuple[Tensor, Tensor]:
    """Each box of [B, N, 4] as the weighted mean of those that it overlaps, with the sum of their scores [B, N, C]."""
    with torch.autocast(xyxy.device.type, enabled=False):
        near = (iou(xyxy[:, :, None], xyxy[:, None]) > 0.5).float()
        weights = near * scores.amax(-1)[:, None]
        return weights @ xyxy / weights.sum(-1, keepdim=True).clamp(min=_EPSILON), near @ scores
