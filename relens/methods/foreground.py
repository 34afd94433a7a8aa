"""The positions that alignment looks at."""

from torch import Tensor

from relens.models.records import Features

_PER_IMAGE = 32


def foreground(features: Features) -> tuple[Tensor, Tensor, Tensor]:
    """The embeddings, regression outputs and scores at each image's surest positions, each [B, K, ...].

    The scores are squared, so that background weighs next to nothing, and carry no gradient.
    """
    scores = features.scores.detach().square()
    best = scores.amax(-1).topk(min(_PER_IMAGE, scores.shape[1])).indices[..., None]
    embedding, offsets, scores = (x.take_along_dim(best, dim=1) for x in (features.embedding, features.offsets, scores))
    return embedding.float(), offsets, scores
