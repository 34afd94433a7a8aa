"""Drawn road scenes with exact labels: a clear source, and a fixed camera in fog."""

import json
import random
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFilter

from relens.data.entries import Entry
from relens.data.formats.coco import coco_document
from relens.data.records import Box

WIDTH, HEIGHT = 256, 160
CLASSES = {"car": 1, "bus": 2, "truck": 3}
_LANES = 4
_SHAPES = {"car": (0.66, 0.56), "bus": (0.8, 1.0), "truck": (0.82, 0.92)}  # Width and height, in lanes.
_GLASS, _DARK, _LAMP = (45, 60, 78), (22, 22, 24), (215, 35, 30)
_FOG = np.array([188, 193, 198], dtype=np.float32)

Colour = tuple[int, int, int]


@dataclass(frozen=True)
class _View:
    """A camera over a straight road. A row's nearness is 0 at the horizon and 1 at the bottom of the frame."""

    horizon: float
    vanishing_x: float
    road_width: float
    scenery: int

    def y(self, nearness: float) -> float:
        return self.horizon + nearness * (HEIGHT - self.horizon)

    def x(self, lane: float, nearness: float) -> float:
        bottom = WIDTH / 2 + (lane / _LANES - 0.5) * self.road_width
        return self.vanishing_x + nearness * (bottom - self.vanishing_x)


@dataclass(frozen=True)
class Scenes:
    source: Path
    footage: Path
    holdout: Path
    sample: Path


def write_scenes(folder: Path, source: int = 300, footage: int = 200, holdout: int = 100) -> Scenes:
    """Write that many frames of each kind. They are the same on every call."""
    chance = random.Random(0)
    camera = _View(horizon=24, vanishing_x=150, road_width=250, scenery=1)
    for name, count in ("source", source), ("footage", footage), ("holdout", holdout):
        (folder / name).mkdir(parents=True, exist_ok=True)
        entries = []
        for number in range(count):
            view = _any_view(chance) if name == "source" else camera
            image, boxes = _scene(view, chance, foggy=name != "source")
            file = f"{name}/{name}_{number:04}.jpg"
            image.save(folder / file, quality=90)
            entries.append(Entry(file, folder / file, tuple(boxes), (WIDTH, HEIGHT)))
        if name != "footage":
            (folder / f"{name}.json").write_text(json.dumps(coco_document(entries, CLASSES)))
    return Scenes(folder / "source.json", folder / "footage", folder / "holdout.json", entries[0].path)


def _any_view(chance: random.Random) -> _View:
    return _View(chance.uniform(15, 50), chance.uniform(80, 176), chance.uniform(200, 290), chance.getrandbits(32))


def _colour(chance: random.Random, around: Colour, spread: int) -> Colour:
    red, green, blue = (min(255, max(0, value + chance.randint(-spread, spread))) for value in around)
    return red, green, blue


def _scene(view: _View, chance: random.Random, foggy: bool) -> tuple[Image.Image, list[Box]]:
    image = _empty_road(view)
    nearness_map = Image.fromarray(
        np.tile(((np.arange(HEIGHT, dtype=np.float32) - view.horizon) / (HEIGHT - view.horizon))[:, None], WIDTH)
    )
    boxes: list[Box] = []
    for nearness in sorted(chance.uniform(0.28, 1) for _ in range(chance.randint(6, 12))):
        label = chance.choices(list(CLASSES), weights=(2, 1, 1))[0]
        width, height = (
            side * nearness * view.road_width / _LANES * chance.uniform(0.92, 1.08) for side in _SHAPES[label]
        )
        x, y = view.x(chance.randrange(_LANES) + chance.uniform(0.42, 0.58), nearness), view.y(nearness)
        xyxy = round(x - width / 2), round(y - height), round(x + width / 2), round(y)
        if xyxy[0] >= 0 and xyxy[2] <= WIDTH and all(_covered(box, xyxy) < 0.25 for box in boxes):
            _draw_vehicle(ImageDraw.Draw(image), label, xyxy, _colour(chance, (135, 135, 135), 110))
            ImageDraw.Draw(nearness_map).rectangle(xyxy, fill=nearness)
            boxes.append(Box(xyxy, label))
    if not foggy:
        return image.filter(ImageFilter.GaussianBlur(0.4)), boxes
    distance = 1 / np.asarray(nearness_map).clip(min=0.05)
    clear = np.exp(-chance.uniform(0.35, 0.9) * distance)[..., None]
    pixels = np.asarray(image.filter(ImageFilter.GaussianBlur(0.8))) * clear + _FOG * (1 - clear)
    pixels += np.random.default_rng(chance.getrandbits(32)).normal(0, 3, pixels.shape)
    return Image.fromarray(pixels.clip(0, 255).astype(np.uint8)), boxes


def _covered(box: Box, by: tuple[int, int, int, int]) -> float:
    left, top, right, bottom = box.xyxy
    shared = max(0, min(right, by[2]) - max(left, by[0])) * max(0, min(bottom, by[3]) - max(top, by[1]))
    return shared / ((right - left) * (bottom - top))


def _empty_road(view: _View) -> Image.Image:
    chance = random.Random(view.scenery)
    image = Image.new("RGB", (WIDTH, HEIGHT), _colour(chance, (150, 190, 230), 20))
    draw = ImageDraw.Draw(image)
    draw.rectangle((0, view.horizon, WIDTH, HEIGHT), _colour(chance, (85, 130, 70), 25))

    def strip(left: float, right: float, far: float, near: float, colour: Colour) -> None:
        corners = (left, far), (right, far), (right, near), (left, near)
        draw.polygon([(view.x(lane, nearness), view.y(nearness)) for lane, nearness in corners], colour)

    strip(-0.15, _LANES + 0.15, 0, 1, _colour(chance, (92, 92, 96), 8))
    for lane in range(1, _LANES):
        for dash in range(1, 9):
            strip(lane - 0.02, lane + 0.02, 1 / (dash + 0.4), 1 / dash, (225, 225, 215))
    for nearness in sorted(chance.uniform(0.1, 0.7) for _ in range(14)):
        side = chance.uniform(0.8, 4)
        x, y, size = view.x(chance.choice((-side, _LANES + side)), nearness), view.y(nearness), 32 * nearness
        if chance.random() < 0.3:
            draw.rectangle((x - size, y - 2 * size, x + size, y), _colour(chance, (170, 150, 135), 40))
        else:
            draw.line((x, y, x, y - size), (80, 60, 40), 2)
            draw.ellipse(
                (x - size * 0.7, y - 2 * size, x + size * 0.7, y - size * 0.6), _colour(chance, (45, 95, 45), 20)
            )
    return image


def _draw_vehicle(draw: ImageDraw.ImageDraw, label: str, xyxy: tuple[int, int, int, int], paint: Colour) -> None:
    """A vehicle from behind."""

    def part(left: float, top: float, right: float, bottom: float, colour: Colour, rounding: float = 0) -> None:
        x, y, width, height = *xyxy[:2], xyxy[2] - xyxy[0] - 1, xyxy[3] - xyxy[1] - 1
        corners = [
            round(value) for value in (x + left * width, y + top * height, x + right * width, y + bottom * height)
        ]
        draw.rounded_rectangle(corners, int(rounding * width), colour)

    part(0.06, 0.8, 0.24, 1, _DARK)
    part(0.76, 0.8, 0.94, 1, _DARK)
    if label == "car":
        part(0.13, 0, 0.87, 0.6, paint, 0.16)
        part(0, 0.38, 1, 0.86, paint, 0.1)
        part(0.22, 0.1, 0.78, 0.36, _GLASS)
    elif label == "bus":
        part(0, 0, 1, 0.91, paint, 0.1)
        part(0.1, 0.14, 0.9, 0.44, _GLASS)
        part(0, 0.52, 1, 0.55, (235, 235, 235))
    else:
        part(0.04, 0.7, 0.96, 0.88, _DARK)
        part(0, 0, 1, 0.72, paint)
        part(0.5, 0.04, 0.5, 0.7, _DARK)
    lamps = {"car": 0.52, "bus": 0.68, "truck": 0.76}[label]
    part(0.06, lamps, 0.2, lamps + 0.09, _LAMP)
    part(0.8, lamps, 0.94, lamps + 0.09, _LAMP)
