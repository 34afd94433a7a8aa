"""Labels for a camera's whole images, from where they lie among the source's in the backbone's features.

Each round fits a linear discriminant to the source and to the target images labelled so far, lets every image's
neighbours vote, and takes on more of the surest images of each class.
"""

import torch
import torch.nn.functional as F
from torch import Tensor

_DIMENSIONS, _WHITENING = 512, 0.3
_ROUNDS = 10
_SHRINKAGE = 1.0  # Of the scatter within classes, in units of its mean variance.
_SHARPNESS = 10.0
_NEIGHBOURS, _NEIGHBOURS_SHARE, _HOPS = 5, 0.7, 10
_BALANCE = 0.5  # At 1, every class would get as many images. At 0, large classes swallow small ones.
_ROWS_AT_ONCE = 1024


def propagate_labels(source: Tensor, classes: Tensor, target: Tensor) -> Tensor:
    """Class shares [M, C] for `target` [M, D], given `source` [N, D] and its `classes` [N]."""
    known = F.one_hot(classes).float()
    points = _common_space(source, target)
    unknown = points[len(source) :]
    neighbours, chosen = _neighbour_graph(unknown), torch.zeros(len(target), known.shape[1])
    for done in range(1, _ROUNDS + 2):
        members = torch.cat([known / len(source), chosen / len(target)])  # The two domains weigh the same.
        own = shares = _balanced(_SHARPNESS * _closeness(points, members, unknown))
        for _ in range(_HOPS):
            shares = torch.lerp(own, neighbours @ shares, _NEIGHBOURS_SHARE)
        shares = _balanced(shares.clamp(min=1e-9).log())
        best = F.one_hot(shares.argmax(dim=1), known.shape[1])
        place = (shares * best).argsort(dim=0, descending=True).argsort(dim=0)
        chosen = best * (place < (best.sum(0) * done / _ROUNDS).round())
    return best.float()


def _common_space(source: Tensor, target: Tensor) -> Tensor:
    """Both domains' rows, each domain centred, as unit vectors of partly whitened principal components."""
    source, target = (F.normalize(rows.sign() * rows.abs().sqrt()) for rows in (source, target))  # Hellinger's map.
    points = F.normalize(torch.cat([source - source.mean(0), target - target.mean(0)]))
    variances, axes = (part[..., -_DIMENSIONS:] for part in torch.linalg.eigh(points.T @ points))
    return F.normalize(points @ axes * variances.clamp(min=1e-4) ** (-_WHITENING / 2))


def _neighbour_graph(points: Tensor) -> Tensor:
    """A sparse [M, M] matrix that averages over each point's nearest neighbours, and over those that it is one of."""
    count = min(_NEIGHBOURS + 1, len(points))
    nearest = [(rows @ points.T).topk(count) for rows in points.split(_ROWS_AT_ONCE)]
    weights, ends = (torch.cat(parts)[:, 1:].flatten() for parts in zip(*nearest, strict=True))  # The first is itself.
    starts = torch.arange(len(points)).repeat_interleave(count - 1)
    edges = torch.stack([torch.cat([starts, ends]), torch.cat([ends, starts])])
    weights = weights.clamp(min=0).pow(3).repeat(2)
    totals = torch.zeros(len(points)).index_add(0, edges[0], weights).clamp(min=1e-9)
    return torch.sparse_coo_tensor(edges, weights / totals[edges[0]], (len(points),) * 2, check_invariants=True)


def _closeness(points: Tensor, members: Tensor, queries: Tensor) -> Tensor:
    """The cosine [M, C] between each query and each class's mean, in the discriminant's space."""
    mass, weights = members.sum(0)[:, None], members.sum(1, keepdim=True)
    means = members.T @ points / mass.clamp(min=1e-9)
    scatter = ((points * weights).T @ points - (means * mass).T @ means) / mass.sum()
    scatter += torch.eye(len(scatter)) * (_SHRINKAGE * scatter.diagonal().mean() + 1e-6)
    whiten, centre = torch.linalg.cholesky(torch.linalg.inv(scatter)), means.mean(0)
    axes = whiten @ torch.linalg.svd((means - centre) @ whiten, full_matrices=False).Vh[: len(means) - 1].T
    return F.normalize((queries - centre) @ axes) @ F.normalize((means - centre) @ axes).T


def _balanced(logits: Tensor) -> Tensor:
    """The softmax, with each class's bias moved part of the way to where the classes would be of one size."""
    bias = torch.zeros(logits.shape[1])
    for _ in range(10):
        bias = _BALANCE * (bias - (logits + bias).softmax(1).mean(0).log())
    return (logits + bias).softmax(1)
