"""What every model offers to methods, to the τ-score and to export."""

from pathlib import Path
from typing import ClassVar

import torch
from torch import Tensor, nn

from relens.config import ModelConfig
from relens.models.backbones import build_backbone
from relens.models.layers import Layer, backbone_layers
from relens.models.records import Features, Targets


class Model(nn.Module):
    """Takes RGB images as [B, H, W, 3] from 0 to 255, where H and W are multiples of 32."""

    any_batch_size: ClassVar[bool] = True
    """Whether the exported file takes more than one image at a time."""
    mean: Tensor
    std: Tensor

    def __init__(self, config: ModelConfig, classes: int, backbone_weights: Path | None = None) -> None:
        super().__init__()
        self.width, self.classes = config.width, classes
        self.backbone = build_backbone(config.backbone, backbone_weights)
        self.register_buffer("mean", torch.tensor(self.backbone.pretrained_cfg["mean"]) * 255)
        self.register_buffer("std", torch.tensor(self.backbone.pretrained_cfg["std"]) * 255)

    def layers(self) -> list[Layer]:
        return backbone_layers(self.backbone)

    def freeze(self, count: int) -> None:
        """Fix the first layers' weights and norm statistics. A later `train()` would restart the statistics."""
        for layer in self.layers()[:count]:
            for module in layer:
                module.requires_grad_(False).eval()

    def freeze_statistics(self) -> None:
        """Keep every batch norm's statistics as they are. Its scale and shift still learn."""
        for module in self.modules():
            if isinstance(module, nn.BatchNorm1d | nn.BatchNorm2d):
                module.eval()

    def normalised(self, images: Tensor) -> Tensor:
        return ((images.float() - self.mean) / self.std).permute(0, 3, 1, 2)

    def encode(self, images: Tensor) -> list[Tensor]:
        """The backbone's three maps, finest first."""
        return self.backbone(self.normalised(images))

    def features(self, images: Tensor) -> Features:
        raise NotImplementedError

    def loss(self, features: Features, targets: Targets, class_weights: Tensor | None = None) -> Tensor:
        """The supervised loss, which every rank computes alike."""
        raise NotImplementedError

    def predict(self, features: Features) -> tuple[Tensor, ...]:
        """A detector's boxes [B, N, 4] and scores [B, N, classes] before suppression, or a classifier's scores."""
        raise NotImplementedError

    def forward(self, images: Tensor) -> tuple[Tensor, ...]:
        return self.predict(self.features(images))
