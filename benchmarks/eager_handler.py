"""A TorchServe handler for the same detector in eager PyTorch, with relens's own decoding and suppression."""

import json
import os
from pathlib import Path

import torch

from relens.config import ModelConfig
from relens.data.pictures import decode
from relens.hardware import placed
from relens.inference.bundle import ModelCard
from relens.inference.preprocessing import model_input
from relens.inference.suppression import best_of_each_class
from relens.models.kinds import load_model


class Handler:
    def initialize(self, context) -> None:
        folder = Path(context.system_properties["model_dir"])
        torch.set_num_threads(int(os.environ["THREADS"]))
        self.card = ModelCard.model_validate_json((folder / "card.json").read_bytes())
        config = ModelConfig.model_validate_json((folder / "model.json").read_bytes())
        model = load_model((folder / "weights").read_bytes(), config, len(self.card.classes))
        self.model = placed(model, torch.device("cpu"))

    @torch.inference_mode()
    def handle(self, requests, context) -> list[str]:
        picture = decode(bytes(requests[0]["body"]), self.card.size)
        (xyxy,), (scores,) = (one.numpy() for one in self.model(torch.from_numpy(model_input(picture))))
        return [
            json.dumps(best_of_each_class(xyxy / picture.scale_xyxy, scores, self.card.classes, self.card.thresholds))
        ]
