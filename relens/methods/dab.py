"""DAB: a mean teacher whose student has a feature alignment branch and a feature suppression branch."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from relens.config import Config
from relens.methods.foreground import foreground
from relens.methods.method import LABELS, Method
from relens.models.boxes import best_boxes, pool_votes
from relens.models.model import Model
from relens.models.records import Features, Targets
from relens.ranks import ratio_over_ranks
from relens.training.batches import Batch
from relens_kernels import gaussian_moments, moment_discrepancy

_PROJECTED = 32
_CANDIDATES, _LEAST_VOTE = 96, 0.05
_DOUBTFUL = 0.6  # From this share of the sure score upward, a box is neither an object nor background.


def reverse_gradient(x: Tensor) -> Tensor:
    return 2 * x.detach() - x


class Dab(Method):
    def __init__(self, student: Model, config: Config, class_counts: Tensor) -> None:
        super().__init__(student, config, class_counts)
        self.projection = nn.Parameter(torch.randn(_PROJECTED, student.width), requires_grad=config.dab.alignment > 0)

    def forward(self, batch: Batch) -> dict[str, Tensor]:
        features = self.student.features(batch.augmented())
        source, target = features.rows(batch.source), features.rows(batch.target)
        weight = 1 if batch.labelled else self.config.dab.teacher_weight
        labels = self.pseudo_labels(batch)
        return {
            LABELS: ratio_over_ranks(labels.scores.sum(), labels.scores.new_full((), len(labels.scores))),
            "source": self.student.loss(source, batch.targets(batch.source)),  # Eq. 12 and 15
            "target": weight * self.student.loss(target, labels),
            **self.branches(features, batch),
        }

    @torch.no_grad()
    def pseudo_labels(self, batch: Batch) -> Targets:
        """The teacher's boxes on the crops before their augmentation, put to a vote with the source model's.

        A teacher alone drifts toward the commonest class. The source model saw whole frames, and does not change.
        """
        xyxy, scores = self.teacher(batch.plain[batch.target])
        xyxy, scores = best_boxes(xyxy.clamp(0, batch.plain.shape[1]), scores, _CANDIDATES, _LEAST_VOTE)
        anchor, share = batch.targets(batch.target), self.config.dab.teacher_share
        xyxy, scores = torch.cat([anchor.xyxy, xyxy], 1), torch.cat([anchor.scores * (1 - share), scores * share], 1)
        sure = self.config.dab.teacher_score
        xyxy, scores = best_boxes(*pool_votes(xyxy, scores), _CANDIDATES, sure * _DOUBTFUL)
        shares = scores.square() / scores.square().sum(-1, keepdim=True).clamp(min=1e-6)
        return Targets(xyxy, shares * (scores.amax(-1, keepdim=True) >= sure))

    def branches(self, features: Features, batch: Batch) -> dict[str, Tensor]:
        embedding, offsets, scores = foreground(features)
        weights, config, terms = scores.amax(-1), self.config.dab, {}
        if config.alignment:  # Eq. 13
            # The projection seeks the directions in which the domains differ most, and the encoder closes the gap
            # there. Unit rows and the tanh bound γx², so that neither can win by inflating its outputs.
            directions = F.normalize(reverse_gradient(self.projection), dim=1)
            projected = F.linear(F.layer_norm(embedding, embedding.shape[-1:]), directions)
            terms["alignment"] = config.alignment * self.discrepancy((projected / 4).tanh(), weights, batch)
        if config.suppression:  # Eq. 16
            terms["suppression"] = config.suppression * self.discrepancy((offsets / 2).tanh(), weights, batch)
        return terms

    def discrepancy(self, values: Tensor, weights: Tensor, batch: Batch) -> Tensor:
        """Eq. 11 between the batch's source and target rows of `values` [B, K, D], with weights [B, K]."""
        moments = []
        for rows in batch.source, batch.target:
            sums = gaussian_moments(values[rows].flatten(0, 1), weights[rows].flatten(), order=self.config.dab.order)
            moments.append(ratio_over_ranks(sums, weights[rows].sum()))
        return moment_discrepancy(*moments)
