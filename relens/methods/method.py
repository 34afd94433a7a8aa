"""What every method shares: a student, and a teacher that is its moving average."""

import copy

from torch import Tensor, nn

from relens.config import Config
from relens.models.model import Model
from relens.training.batches import Batch

LABELS = "labels"
"""The one name among a method's terms that is not a loss: the model-made labels in a crop, for the report."""


class Method(nn.Module):
    """`forward` returns the terms of the objective by name. The teacher is the model that training delivers."""

    def __init__(self, student: Model, config: Config, class_counts: Tensor) -> None:
        super().__init__()
        self.config = config
        self.student = student
        self.teacher = copy.deepcopy(student).requires_grad_(False).eval()

    def forward(self, batch: Batch) -> dict[str, Tensor]:
        raise NotImplementedError

    def averaged_tensors(self) -> tuple[list[Tensor], list[Tensor]]:
        """The teacher's tensors that follow the student's, and the student's. What is frozen is in neither."""
        pairs: list[tuple[Tensor, Tensor]] = []
        for ours, theirs in zip(self.teacher.modules(), self.student.modules(), strict=True):
            weights = zip(ours.parameters(recurse=False), theirs.parameters(recurse=False), strict=True)
            statistics = zip(ours.buffers(recurse=False), theirs.buffers(recurse=False), strict=True)
            pairs += [(average, value) for average, value in weights if value.requires_grad]
            pairs += [
                (average, value) for average, value in statistics if theirs.training and value.is_floating_point()
            ]
        return [average for average, _ in pairs], [value.detach() for _, value in pairs]
