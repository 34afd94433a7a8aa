"""What an exported model says about itself. It is kept inside the ONNX file, under the file's checksum."""

from typing import Literal

from pydantic import BaseModel

METADATA_KEY = "relens"
INPUT = "images"
Task = Literal["detect", "classify"]
OUTPUTS: dict[Task, list[str]] = {"detect": ["boxes", "scores"], "classify": ["scores"]}


class ModelCard(BaseModel):
    task: Task = "detect"
    classes: list[str]
    size: int
    """Frames are scaled until their longer side has this many pixels."""
    thresholds: list[float]
    """For each class, the least score of a served box."""
    ignore: list[list[tuple[float, float]]] = []
    """Polygons, in shares of the frame's width and height. No box with its centre in one is served."""
    preprocessing: str = ""
    """In words, for whoever runs the file elsewhere."""
    any_batch_size: bool = False
    int8: bool = False
    lineage: dict[str, str | None] = {}
    """The method, and the checksums of the code, the weights and the snapshots that it came from."""
    looks: list[list[int]] = []
    """How the footage that it was adapted on looked."""
    usual_distance: float = 0
    """A frame whose look is farther than this from all of those has drifted."""
