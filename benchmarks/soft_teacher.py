"""A baseline: a soft mean teacher, set up as ALDI++ is, on relens's detector and training loop.

The source model is its burn-in, with strong augmentation and a moving average. The teacher sees the footage as it is.
The student sees it augmented, with half of its 32-pixel blocks masked, and learns the teacher's scores and boxes.
"""

from unittest.mock import patch

import torch
import torch.nn.functional as F

from relens.methods.method import Method
from relens.models.boxes import ciou_loss
from relens.training.rank import METHODS, train

BLOCK, MASKED = 32, 0.5
FOREGROUND = 0.3
SETTINGS = "method=dab", "train.frozen_layers=5"  # The stem and the first stage, as in ALDI++.


class SoftTeacher(Method):
    def forward(self, batch):
        images, plain = batch.augmented(), batch.plain[batch.target]
        kept = torch.rand(len(plain), plain.shape[1] // BLOCK, plain.shape[2] // BLOCK, 1, device=plain.device) > MASKED
        images[batch.target] *= kept.repeat_interleave(BLOCK, 1).repeat_interleave(BLOCK, 2)
        features = self.student.features(images)
        with torch.no_grad():
            their_boxes, their_scores = self.teacher(plain)
        target = features.rows(batch.target)
        boxes, scores = self.student.predict(target)
        weights = their_scores.amax(-1) * (their_scores.amax(-1) >= FOREGROUND)
        entropy = F.binary_cross_entropy_with_logits(target.inner[0], their_scores, reduction="none")
        total = weights.sum().clamp(min=1)
        return {
            "source": self.student.loss(features.rows(batch.source), batch.targets(batch.source)),
            "scores": ((their_scores - scores).square() * entropy).sum() / total,
            "boxes": 2 * (weights * ciou_loss(boxes, their_boxes)).sum() / total,
        }


def train_soft_teacher(store, job) -> None:
    with patch.dict(METHODS["detect"], dab=SoftTeacher):
        train(store, job)
