"""What passes between a model and a method."""

from typing import NamedTuple

from torch import Tensor


class Targets(NamedTuple):
    """A batch's boxes, padded with zeros. A box whose scores are all zero is a crowd, where nothing is learned."""

    xyxy: Tensor  # [B, boxes, 4]
    scores: Tensor  # [B, boxes, classes]


class Features(NamedTuple):
    """A model's view of a batch, at each of its N positions or regions."""

    pooled: Tensor  # [B, D]: the backbone's last map, averaged.
    embedding: Tensor  # [B, N, width]: what the classifier reads.
    scores: Tensor  # [B, N, classes]
    offsets: Tensor  # [B, N, ...]: the regression outputs.
    inner: tuple[Tensor, ...]  # Each [B, ...]: what else the model's own loss and predictions need.
    points: Tensor  # [positions, 3]: the x, y and stride of each position in the pyramid.

    def rows(self, which: slice) -> "Features":
        inner = tuple(tensor[which] for tensor in self.inner)
        return Features._make([*(tensor[which] for tensor in self[:4]), inner, self.points])
