"""What a classifier's frozen layers make of each image. It is computed once and kept in the store."""

import io
from collections.abc import Callable

import numpy as np
import safetensors.torch
import torch
from torch import Tensor, nn

from relens.data.snapshot import Snapshot
from relens.digests import digest, key_of
from relens.hardware import best_device, mixed_precision, placed
from relens.inference.preprocessing import square_input
from relens.models.classifier import Classifier
from relens.progress import track
from relens.store.store import Store

_BATCH, _BATCHES_IN_A_FILE = 16, 16


class TrunkOutputs:
    def __init__(self, store: Store, model: Classifier, snapshot: Snapshot, size: int) -> None:
        trunk = nn.Sequential(*model.stages()[: model.trunk_stages]).state_dict()
        weights = digest(safetensors.torch.save({name: value.cpu().contiguous() for name, value in trunk.items()}))
        settings = weights, model.trunk_stages, model.mean.tolist(), model.std.tolist(), size
        length = _BATCH * _BATCHES_IN_A_FILE
        parts = [range(len(snapshot))[start : start + length] for start in range(0, len(snapshot), length)]
        keys = [f"cache/features/{key_of(settings, [snapshot.frames[i].checksum for i in part])}" for part in parts]
        kept = store.hold(keys)
        if missing := [(key, part) for key, part in zip(keys, parts, strict=True) if key not in kept]:
            placed(model, best_device())
            for key, part in track(missing, "Running the frozen layers", len(missing)):
                data = io.BytesIO()
                np.save(data, _outputs(model, snapshot, part, size))
                store.write(key, data.getvalue())
        self._files = [np.load(store.path(key), mmap_mode="r") for key in keys]

    def __getitem__(self, index: int) -> np.ndarray:
        """One image's output, [H, W, C] in half precision."""
        file, row = divmod(index, _BATCH * _BATCHES_IN_A_FILE)
        return self._files[file][row]

    def pooled(self, pool: Callable[[Tensor, tuple[int, int]], Tensor]) -> Tensor:
        """[images, C], by `torch.mean` or `torch.amax`."""
        return torch.cat([pool(torch.tensor(file).float(), (1, 2)) for file in self._files])


@torch.inference_mode()
def _outputs(model: Classifier, snapshot: Snapshot, indices: range, size: int) -> np.ndarray:
    device, outputs = model.mean.device, []
    for start in range(0, len(indices), _BATCH):
        images = [square_input(snapshot.picture(index, size)) for index in indices[start : start + _BATCH]]
        with mixed_precision(device):
            maps = model.trunk(torch.from_numpy(np.concatenate(images)).to(device))
        outputs.append(maps.half().cpu().numpy())
    return np.concatenate(outputs)
