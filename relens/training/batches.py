"""Each step's batch. It depends only on the seed and the step, however many processes share it."""

from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple, Protocol

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import Dataset

from relens.data.labels import Labels
from relens.models.records import Targets
from relens.training.appearance import change_appearance, draw_appearance

_BOX_MULTIPLE = 16  # Boxes are padded to few distinct counts, because each shape is a CUDA graph of its own.


class Sampler(Protocol):
    def draw(self, random: np.random.Generator) -> tuple[np.ndarray, Labels]: ...


class Batch(NamedTuple):
    """Source crops first, then the new camera's."""

    plain: Tensor  # [B, H, W, 3] bytes, as the camera saw them; or the floats that leave a classifier's trunk.
    xyxy: Tensor  # [B, boxes, 4]
    scores: Tensor  # [B, boxes, classes]
    changes: Tensor  # [B, 15]
    noise: Tensor  # [H, W, 3]
    sources: int
    labelled: bool  # Whether the new camera's crops come with boxes to learn from.

    @property
    def source(self) -> slice:
        return slice(None, self.sources)

    @property
    def target(self) -> slice:
        return slice(self.sources, None)

    def augmented(self) -> Tensor:
        if self.plain.is_floating_point():
            return self.plain
        with torch.autocast(self.plain.device.type, enabled=False):
            return change_appearance(self.plain, self.changes, self.noise)

    def targets(self, rows: slice) -> Targets:
        return Targets(self.xyxy[rows], self.scores[rows])

    def to(self, device: torch.device) -> "Batch":
        return Batch._make([*(tensor.to(device, non_blocking=True) for tensor in self[:-2]), *self[-2:]])


class Batches(Dataset[Batch]):
    """One rank's share of every step. `domains` gives the source and then any target, each with its crops a step."""

    def __init__(
        self, domains: list[tuple[Sampler, int]], steps: int, seed: int, labelled: bool, rank: int = 0, ranks: int = 1
    ) -> None:
        self._steps, self._seed, self._labelled = steps, seed, labelled
        self._slots = [
            (crops, domain, slot) for domain, (crops, count) in enumerate(domains) for slot in range(rank, count, ranks)
        ]

    def __len__(self) -> int:
        return self._steps

    def __getitem__(self, step: int) -> Batch:
        def draw(crops: Sampler, domain: int, slot: int) -> tuple[np.ndarray, Labels, np.ndarray]:
            random = np.random.default_rng([self._seed, step, domain + 1, slot])
            return *crops.draw(random), draw_appearance(random)

        with ThreadPoolExecutor(torch.get_num_threads()) as pool:  # Pillow decodes and resizes outside the GIL.
            images, labels, changes = zip(*pool.map(draw, *zip(*self._slots, strict=True)), strict=True)
        most = max(1, *(len(boxes.xyxy) for boxes in labels))
        most += -most % _BOX_MULTIPLE
        xyxy = np.zeros((len(labels), most, 4), dtype=np.float32)
        scores = np.zeros((len(labels), most, labels[0].scores.shape[1]), dtype=np.float32)
        for row, boxes in enumerate(labels):
            xyxy[row, : len(boxes.xyxy)], scores[row, : len(boxes.xyxy)] = boxes
        noise = np.random.default_rng([self._seed, step]).standard_normal(images[0].shape, dtype=np.float32)
        arrays = np.stack(images), xyxy, scores, np.array(changes, dtype=np.float32), noise
        sources = sum(domain == 0 for _, domain, _ in self._slots)
        return Batch._make([*map(torch.from_numpy, arrays), sources, self._labelled])
