"""What passes between a detector and a method."""

from typing import NamedTuple

from torch import Tensor


class Targets(NamedTuple):
    """A batch's boxes, padded with zeros. A box whose scores are all zero is a crowd, where nothing is learned."""

    xyxy: Tensor  # [B, boxes, 4]
    scores: Tensor  # [B, boxes, classes]


class Features(NamedTuple):
    """A detector's view of a batch, at each of its N positions."""

    pooled: Tensor  # [B, D]: the backbone's last map, averaged.
    embedding: Tensor  # [B, N, width]: what the classifier reads.
    logits: Tensor  # [B, N, classes]
    offsets: Tensor  # [B, N, 4]: the regression outputs.
    points: Tensor  # [N, 3]: each position's x, y and stride.

    def rows(self, which: slice) -> "Features":
        return Features(self.pooled[which], self.embedding[which], self.logits[which], self.offsets[which], self.points)
