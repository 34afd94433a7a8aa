"""Each term of the objective over the steps, for the report and for TensorBoard."""

import io
import time

import torch
from torch import Tensor

_POINTS, _PREFIX = 100, "curves/"


class Curves:
    """Adds up on the device, so that no step waits for it."""

    def __init__(self, steps: int) -> None:
        self._stretch = torch.arange(steps) * min(_POINTS, steps) // steps
        self._totals: dict[str, Tensor] = {}
        self._began = time.time()
        self.done = 0

    def add(self, terms: dict[str, Tensor]) -> None:
        point, points = int(self._stretch[self.done]), int(self._stretch[-1]) + 1
        for name, value in terms.items():
            self._totals[name] = self._totals.get(name, value.new_zeros(points)).to(value.device)
            self._totals[name][point] += value
        self.done += 1

    def means(self) -> dict[str, list[float]]:
        """Over each stretch of steps that is complete."""
        counts = self._stretch.bincount()
        whole = int((counts.cumsum(0) <= self.done).sum())
        return {name: (total.cpu() / counts)[:whole].tolist() for name, total in self._totals.items()}

    def state(self) -> dict[str, Tensor]:
        return {_PREFIX + name: total for name, total in self._totals.items()} | {"steps": torch.tensor(self.done)}

    def restore(self, state: dict[str, Tensor]) -> None:
        self._totals = {name.removeprefix(_PREFIX): one for name, one in state.items() if name.startswith(_PREFIX)}
        self.done = int(state["steps"])

    def events(self) -> bytes:
        """A whole TensorBoard file. A later one begins with the same bytes, so TensorBoard can follow it."""
        from tensorboard.compat.proto.event_pb2 import Event
        from tensorboard.summary.writer.record_writer import RecordWriter

        data, means = io.BytesIO(), self.means()
        writer, ends = RecordWriter(data), self._stretch.bincount().cumsum(0).tolist()
        writer.write(Event(wall_time=self._began, file_version="brain.Event:2").SerializeToString())
        for step, values in zip(ends, zip(*means.values(), strict=True), strict=False):
            scalars = [{"tag": name, "simple_value": value} for name, value in zip(means, values, strict=True)]
            writer.write(Event(wall_time=self._began, step=step, summary={"value": scalars}).SerializeToString())
        return data.getvalue()
