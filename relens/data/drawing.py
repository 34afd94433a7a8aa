"""Boxes drawn on frames."""

import math
from collections.abc import Iterable, Sequence

from PIL import Image, ImageDraw

from relens.data.pictures import Picture
from relens.data.records import Box

TILE, SHEET_TILES = 480, 24
COLOURS = "#56b4e9", "#e69f00", "#4cd69b", "#f0e442", "#f08fc4", "#ff7a45", "#b8a1ff", "#ffffff"
_COLUMNS, _CAPTION = 4, 18


def drawn(picture: Picture, boxes: Iterable[Box], classes: Sequence[str]) -> Image.Image:
    """A copy of the picture's image. The boxes are in the original's pixels."""
    image = picture.image.copy()
    draw, size = ImageDraw.Draw(image), max(10, image.width // 80)
    for box in reversed(list(boxes)):
        xyxy = [value * scale for value, scale in zip(box.xyxy, picture.scale_xyxy, strict=True)]
        colour = "#999999" if box.crowd else COLOURS[classes.index(box.label) % len(COLOURS)]
        draw.rectangle(xyxy, outline=colour, width=max(1, size // 5))
        text = " ".join(box.label.split()) + (" (crowd)" if box.crowd else f" {box.score:.2f}" if box.score else "")
        corner = xyxy[0], max(size, xyxy[1])
        draw.rectangle(draw.textbbox(corner, text, anchor="ld", font_size=size), fill=colour)
        draw.text(corner, text, "black", anchor="ld", font_size=size)
    return image


def contact_sheet(tiles: Sequence[tuple[str, Image.Image]]) -> Image.Image:
    columns, height = min(_COLUMNS, len(tiles)), max(image.height for _, image in tiles) + _CAPTION
    sheet = Image.new("RGB", (columns * (TILE + 4), math.ceil(len(tiles) / columns) * height), "white")
    for number, (name, image) in enumerate(tiles):
        left, top = number % columns * (TILE + 4), number // columns * height
        sheet.paste(image, (left, top + _CAPTION))
        ImageDraw.Draw(sheet).text((left, top + 3), " ".join(name.split())[-70:], "black", font_size=12)
    return sheet
