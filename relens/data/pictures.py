"""Encoded images to upright RGB pixels. Ingest, training and serving all decode here."""

import io
from dataclasses import dataclass

from PIL import ExifTags, Image, ImageOps, UnidentifiedImageError

from relens.errors import InputError, TooLargeError

MAX_PIXELS = 64_000_000
IMAGE_SUFFIXES = {".jpg", ".jpeg", ".jfif", ".png", ".webp", ".bmp", ".tif", ".tiff"}
_FORMATS = ["JPEG", "PNG", "WEBP", "BMP", "TIFF"]
_QUARTER_TURNS = {5, 6, 7, 8}  # The EXIF orientations that exchange width and height.


@dataclass(frozen=True)
class Picture:
    """An upright image, scaled for a model, with the size that it had before."""

    image: Image.Image
    width: int
    height: int

    @property
    def scale_xyxy(self) -> tuple[float, float, float, float]:
        """Multiplies a box in the original's pixels into the scaled image's."""
        across, down = self.image.width / self.width, self.image.height / self.height
        return across, down, across, down


def decode(data: bytes, long_side: int) -> Picture:
    """Decode an image and scale it until its longer side is `long_side`."""
    if not data:
        raise InputError("the image is empty")
    try:
        image: Image.Image = Image.open(io.BytesIO(data), formats=_FORMATS)
        width, height = image.size
        check_pixels(width, height)
        image.draft("RGB", _fitted(width, height, long_side))  # A large JPEG decodes straight to a smaller size.
        if image.format == "JPEG" or image.format == "MPO":
            turned = image.getexif().get(ExifTags.Base.Orientation) in _QUARTER_TURNS
            ImageOps.exif_transpose(image, in_place=True)
            width, height = (height, width) if turned else (width, height)
        else:
            ImageOps.exif_transpose(image, in_place=True)
            width, height = image.size
    except UnidentifiedImageError:
        raise InputError("not a JPEG, PNG, WebP, BMP or TIFF image") from None
    except Image.DecompressionBombError:
        raise TooLargeError(f"the image has more than {MAX_PIXELS:,} pixels") from None
    except (OSError, SyntaxError, ValueError) as error:
        raise InputError(f"the image is damaged or cut off ({error})") from None
    if image.mode.startswith("I;16"):
        image = image.convert("I").point(lambda value: value / 257)  # A plain conversion would clip at 255.
    if image.mode != "RGB":
        image = image.convert("RGB")
    return Picture(_resized(image, _fitted(width, height, long_side)), width, height)


def fit(image: Image.Image, long_side: int) -> Picture:
    """Scale an upright RGB image until its longer side is `long_side`."""
    return Picture(_resized(image, _fitted(*image.size, long_side)), *image.size)


def check_pixels(width: int, height: int) -> None:
    if width * height > MAX_PIXELS:
        raise TooLargeError(f"{width}×{height} is more than {MAX_PIXELS:,} pixels")


def _fitted(width: int, height: int, long_side: int) -> tuple[int, int]:
    scale = long_side / max(width, height)
    return max(1, round(width * scale)), max(1, round(height * scale))


def _resized(image: Image.Image, size: tuple[int, int]) -> Image.Image:
    return image if image.size == size else image.resize(size, Image.Resampling.BILINEAR)
