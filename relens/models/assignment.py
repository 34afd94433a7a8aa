"""Task-aligned assignment (Feng and others, TOOD): which positions learn which box, for a whole batch at once."""

from typing import NamedTuple

import torch
from torch import Tensor

from relens.models.boxes import iou
from relens.models.records import Targets

_POSITIONS_PER_BOX = 10


class Assignment(NamedTuple):
    xyxy: Tensor  # [B, N, 4]
    scores: Tensor  # [B, N, classes]: the box's scores times the position's quality; zero for background.
    counted: Tensor  # [B, N]: false inside a crowd.


@torch.no_grad()
def assign(xyxy: Tensor, scores: Tensor, points: Tensor, targets: Targets) -> Assignment:
    """Give each box the positions inside it whose predictions, [B, N, 4] and [B, N, classes], fit it best."""
    low, high = targets.xyxy[:, :, None].split(2, dim=-1)
    centre, reach = (low + high) / 2, ((high - low) / 2).maximum(points[0, 2] * 0.75)  # A tiny box reaches a position.
    inside = ((points[:, 0] - centre[..., 0]).abs() < reach[..., 0]) & (
        (points[:, 1] - centre[..., 1]).abs() < reach[..., 1]
    )
    real, scored = (high > low).all(-1), targets.scores.sum(-1, keepdim=True) > 0
    overlap = iou(targets.xyxy[:, :, None], xyxy[:, None]) * (inside & real & scored)  # [B, boxes, N]

    # From here on only each box's best positions matter.
    fit = (targets.scores @ scores.transpose(1, 2)).sqrt() * overlap.square().square()
    fit, position = fit.topk(min(_POSITIONS_PER_BOX, fit.shape[-1]))
    overlap = overlap.gather(-1, position)
    quality = fit / fit[..., :1].clamp(min=1e-30) * overlap.amax(-1, keepdim=True)

    # A position that several boxes want goes to the one that it overlaps most.
    claims = torch.zeros(*targets.xyxy.shape[:2], len(points), device=points.device)
    owner = claims.scatter(-1, position, overlap).max(dim=1, keepdim=True).indices
    quality = claims.scatter(-1, position, quality).gather(1, owner).transpose(1, 2)
    owner = owner.transpose(1, 2)
    return Assignment(
        targets.xyxy.take_along_dim(owner, dim=1),
        targets.scores.take_along_dim(owner, dim=1) * quality,
        (quality[..., 0] > 0) | ~(inside & real & ~scored).any(dim=1),
    )
