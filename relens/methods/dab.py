"""DAB: a mean teacher whose student has a feature alignment branch and a feature suppression branch."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from relens.config import Config
from relens.methods.foreground import foreground
from relens.methods.method import Method
from relens.models.boxes import best_boxes
from relens.models.one_stage import OneStageDetector
from relens.models.records import Features, Targets
from relens.ranks import sum_over_ranks
from relens.training.batches import Batch
from relens_kernels import gaussian_moments, moment_discrepancy

_PROJECTED = 32
_CANDIDATES = 160


def reverse_gradient(x: Tensor) -> Tensor:
    return 2 * x.detach() - x


class Dab(Method):
    def __init__(self, student: OneStageDetector, config: Config, class_counts: Tensor) -> None:
        super().__init__(student, config, class_counts)
        self.projection = nn.Parameter(torch.randn(_PROJECTED, student.width))

    def forward(self, batch: Batch) -> dict[str, Tensor]:
        features = self.student.features(batch.augmented())
        source, target = features.rows(batch.source), features.rows(batch.target)
        return {
            "source": self.student.loss(source, batch.targets(batch.source)),  # Eq. 12 and 15
            "target": self.student.loss(target, self.pseudo_labels(batch)),
            **self.branches(features, batch),
        }

    @torch.no_grad()
    def pseudo_labels(self, batch: Batch) -> Targets:
        """The teacher's sure boxes on the crops before their augmentation."""
        xyxy, scores = self.teacher(batch.plain[batch.target])
        xyxy, scores = best_boxes(
            xyxy.clamp(0, batch.plain.shape[1]), scores, _CANDIDATES, self.config.dab.teacher_score
        )
        scores = scores.square()
        return Targets(xyxy, scores / scores.sum(-1, keepdim=True).clamp(min=1e-6))

    def branches(self, features: Features, batch: Batch) -> dict[str, Tensor]:
        embedding, offsets, scores = foreground(features)
        weights = scores.amax(-1)
        # The projection seeks the directions in which the domains differ most, and the encoder closes the gap there.
        # Unit rows and the tanh bound γx², so that neither can win by inflating its outputs.
        directions = F.normalize(reverse_gradient(self.projection), dim=1)
        projected = F.linear(F.layer_norm(embedding, embedding.shape[-1:]), directions)
        return {
            "alignment": self.config.dab.alignment * self.discrepancy((projected / 4).tanh(), weights, batch),  # Eq. 13
            "suppression": self.config.dab.suppression
            * self.discrepancy((offsets / 2).tanh(), weights, batch),  # Eq. 16
        }

    def discrepancy(self, values: Tensor, weights: Tensor, batch: Batch) -> Tensor:
        """Eq. 11 between the batch's source and target rows of `values` [B, K, D], with weights [B, K]."""
        moments = []
        for rows in batch.source, batch.target:
            sums = gaussian_moments(values[rows].flatten(0, 1), weights[rows].flatten(), order=self.config.dab.order)
            moments.append(sum_over_ranks(sums) / sum_over_ranks(weights[rows].sum()).clamp(min=1e-6))
        return moment_discrepancy(*moments)
