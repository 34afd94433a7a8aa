"""What every method shares: a student, and a teacher that is its moving average."""

import copy

from torch import Tensor, nn

from relens.config import Config
from relens.models.one_stage import OneStageDetector
from relens.training.batches import Batch


class Method(nn.Module):
    """`forward` returns the terms of the objective by name. The teacher is the model that training delivers."""

    def __init__(self, student: OneStageDetector, config: Config, class_counts: Tensor) -> None:
        super().__init__()
        self.config = config
        self.student = student
        self.teacher = copy.deepcopy(student).requires_grad_(False).eval()

    def forward(self, batch: Batch) -> dict[str, Tensor]:
        raise NotImplementedError

    def averaged_tensors(self) -> tuple[list[Tensor], list[Tensor]]:
        """The teacher's tensors that follow the student's, and the student's. Frozen layers have none."""
        pairs = [
            (average, value)
            for ours, theirs in zip(self.teacher.modules(), self.student.modules(), strict=True)
            if theirs.training
            for average, value in zip(_own_tensors(ours), _own_tensors(theirs), strict=True)
            if value.is_floating_point()
        ]
        return [average for average, _ in pairs], [value.detach() for _, value in pairs]


def _own_tensors(module: nn.Module) -> list[Tensor]:
    return [*module.parameters(recurse=False), *module.buffers(recurse=False)]
