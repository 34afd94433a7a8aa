"""Strong changes of colour, light and sharpness, applied to a whole batch on its device."""

import numpy as np
import torch
from torch import Tensor

_GREY = np.tile([0.299, 0.587, 0.114], (3, 1))


def draw_appearance(random: np.random.Generator) -> np.ndarray:
    """One image's changes as 15 numbers: a 3×3 colour matrix, a colour offset, a tone curve, blur and noise."""
    saturation = 0 if random.random() < 0.15 else random.uniform(0.5, 1.5)
    colour = saturation * np.eye(3) + (1 - saturation) * _GREY
    if random.random() < 0.25:  # A vehicle's colour says nothing of its class.
        colour = colour[random.permutation(3)]
    contrast, brightness = random.uniform(0.6, 1.3), random.uniform(0.6, 1.3)
    gain = brightness * random.uniform(0.9, 1.1, size=3)
    curve, blur, noise = random.uniform(-0.7, 0.7), random.uniform(-0.7, 1), max(0.0, random.uniform(-8, 8))
    return np.array([*(contrast * colour.T * gain).ravel(), *(1 - contrast) * 115 * gain, curve, blur, noise])


def change_appearance(images: Tensor, changes: Tensor, noise: Tensor) -> Tensor:
    """Apply `changes` [B, 15] to `images` [B, H, W, 3]. The batch shares one `noise` image, at its own strengths."""
    colour, offset = changes[:, :9].view(-1, 3, 3), changes[:, None, 9:12]
    curve, blur, strength = changes[:, 12:, None, None, None].unbind(1)
    pixels = torch.baddbmm(offset, images.flatten(1, 2).float(), colour).view(images.shape).clamp_(0, 255)
    pixels.mul_(torch.addcmul(1 + curve, pixels, curve, value=-1 / 255))  # Bends the mid-tones; black and white stay.
    around = pixels[:, :-2, 1:-1] + pixels[:, 2:, 1:-1]
    around.add_(pixels[:, 1:-1, :-2]).add_(pixels[:, 1:-1, 2:]).mul_(0.25)
    pixels[:, 1:-1, 1:-1].lerp_(around, blur)  # A negative blur sharpens.
    return pixels.addcmul_(noise, strength)
