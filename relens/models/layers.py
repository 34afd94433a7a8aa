"""A backbone's layers in order, as DAGTL counts them."""

from torch import nn

Layer = list[nn.Module]


def backbone_layers(backbone: nn.Module) -> list[Layer]:
    """One layer for each convolution on the main path. Norms and shortcut convolutions go with the one before."""
    layers: list[Layer] = []
    for name, module in backbone.named_modules():
        if next(module.parameters(recurse=False), None) is None:
            continue
        on_shortcut = "downsample" in name or "shortcut" in name
        if not layers or (isinstance(module, nn.Conv2d) and not on_shortcut):
            layers.append([])
        layers[-1].append(module)
    return layers
