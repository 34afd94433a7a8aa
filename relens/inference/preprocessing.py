"""From a scaled picture to a model's input."""

import numpy as np
from PIL import Image

from relens.data.pictures import Picture

PADDING = 114
_MULTIPLE = 32
DESCRIPTIONS = {
    "detect": "Upright RGB bytes as [batch, height, width, 3], scaled until the longer side is `size`, "
    f"then padded with {PADDING} on the right and at the bottom to multiples of {_MULTIPLE}.",
    "classify": "Upright RGB bytes as [batch, size, size, 3], stretched to fit.",
}


def model_input(picture: Picture) -> np.ndarray:
    """RGB bytes as [1, H, W, 3], padded on the right and at the bottom to multiples of 32."""
    width, height = picture.image.size
    padded = np.full((1, height + -height % _MULTIPLE, width + -width % _MULTIPLE, 3), PADDING, dtype=np.uint8)
    padded[0, :height, :width] = np.asarray(picture.image)
    return padded


def square_input(picture: Picture) -> np.ndarray:
    """RGB bytes as [1, S, S, 3], with the shorter side stretched to the longer."""
    return np.array(picture.image.resize((max(picture.image.size),) * 2, Image.Resampling.BILINEAR))[None]
