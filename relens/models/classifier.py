"""DAGTL-IC's network: a backbone, a bottleneck and a linear classifier."""

from collections.abc import Iterator
from pathlib import Path

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from relens.config import ModelConfig
from relens.errors import InputError
from relens.models.model import Model
from relens.models.records import Features, Targets
from relens.ranks import ratio_over_ranks


class Classifier(Model):
    """An image is its one object.

    The backbone's leading frozen stages are the `trunk`. Their output never changes, so `features` starts from it.
    """

    def __init__(self, config: ModelConfig, classes: int, backbone_weights: Path | None = None) -> None:
        super().__init__(config, classes, backbone_weights)
        self.bottleneck = nn.Sequential(
            nn.Linear(self.backbone.feature_info.channels()[-1], config.width), nn.BatchNorm1d(config.width), nn.ReLU()
        )
        self.classify = nn.Linear(config.width, classes)
        self.trunk_stages = 0
        if not self._runs_in_stages():
            raise InputError(f"The backbone {config.backbone!r} is not a plain sequence of convolutional stages.")

    def stages(self) -> list[nn.Module]:
        return list(_flattened(self.backbone))

    def freeze(self, count: int) -> None:
        super().freeze(count)
        learns = [any(weight.requires_grad for weight in stage.parameters()) for stage in self.stages()]
        self.trunk_stages = [*learns, True].index(True)

    def trunk(self, images: Tensor) -> Tensor:
        """[B, H, W, C]"""
        return nn.Sequential(*self.stages()[: self.trunk_stages])(self.normalised(images)).permute(0, 2, 3, 1)

    def features(self, images: Tensor) -> Features:
        device = images.device.type  # Stored outputs are float16, which the shortcuts would not convert.
        precision = torch.get_autocast_dtype(device) if torch.is_autocast_enabled(device) else torch.float32
        maps = images.to(precision).permute(0, 3, 1, 2)
        for stage in self.stages()[self.trunk_stages :]:
            maps = stage(maps)
        pooled = maps.mean((2, 3))
        embedding = self.bottleneck(pooled)[:, None]
        logits = self.classify(embedding).float()
        return Features(pooled, embedding, logits.softmax(-1), logits[..., :0], (logits,), logits.new_zeros(0, 3))

    def predict(self, features: Features) -> tuple[Tensor]:
        return (features.scores[:, 0],)

    def loss(self, features: Features, targets: Targets, class_weights: Tensor | None = None) -> Tensor:
        """DAGTL's Eq. 8."""
        (logits,), wanted = features.inner, targets.scores[:, 0]
        total = F.cross_entropy(logits[:, 0], wanted, class_weights, reduction="sum")
        return ratio_over_ranks(total, wanted.sum(), least=1)

    def forward(self, images: Tensor) -> tuple[Tensor]:
        return self.predict(self.features(self.trunk(images)))

    @torch.no_grad()
    def _runs_in_stages(self) -> bool:
        image = torch.linspace(-1, 1, 3 * 64 * 64).view(1, 3, 64, 64)
        self.backbone.eval()
        try:
            return torch.allclose(nn.Sequential(*self.stages())(image), self.backbone(image)[-1])
        except (RuntimeError, AssertionError, NotImplementedError, TypeError):
            return False
        finally:
            self.backbone.train()


def _flattened(module: nn.Module) -> Iterator[nn.Module]:
    for child in module.children():
        if type(child) is nn.Sequential:
            yield from _flattened(child)
        else:
            yield child
