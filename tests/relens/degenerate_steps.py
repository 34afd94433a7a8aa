"""Take one rank's steps on degenerate batches, and save whether each was finite."""

import json
import os
import sys
from pathlib import Path

import torch
import torch.distributed as dist

from relens.config import load_config
from relens.methods.source_only import SourceOnly
from relens.models.kinds import build_model
from relens.training.batches import Batch
from relens.training.rank import METHODS

folder, setups, cases, rank, ranks = sys.argv[1], *map(json.loads, sys.argv[2:])
torch.set_num_threads(1)
if ranks > 1:
    os.environ["GLOO_SOCKET_IFNAME"] = "lo0" if sys.platform == "darwin" else "lo"
    dist.init_process_group("gloo", init_method=f"file://{folder}/rendezvous", rank=rank, world_size=ranks)


def batch_for(case, model, name):
    random = torch.Generator().manual_seed(rank)
    images = torch.randint(256, (4, 64, 64, 3), dtype=torch.uint8, generator=random)
    xyxy, scores = torch.tensor([[[8.0, 8, 40, 32]]] * 4), torch.eye(3)[[0, 1, 2, 0], None]
    if case == "no boxes":
        xyxy, scores = xyxy * 0, scores * 0
    elif case == "no pseudo-labels":
        xyxy[2:], scores[2:] = 0, 0
    elif case == "no area":
        xyxy[0, 0, 2], xyxy[2, 0] = 8, 20
    elif case == "absent class":
        scores = torch.eye(3)[[0, 0, 1, 1], None]
    elif case == "identical domains":
        images[2:], scores[2:] = images[:2], scores[:2]
    elif case == "all crowd":
        xyxy[:], scores = torch.tensor([-1.0, -1, 65, 65]), scores * 0
    elif case == "blank images":
        images.zero_()
    changes = torch.cat([torch.eye(3).flatten(), torch.zeros(6)]).repeat(4, 1)
    plain = model.trunk(images).detach() if hasattr(model, "trunk") else images
    return Batch(
        plain, xyxy, scores, changes, torch.zeros(64, 64, 3), sources=4 if name == "source-only" else 2, labelled=True
    )


results = {}
for setup in setups:
    kind, name = setup.split()
    config = load_config("cpu", settings=[f"model={{kind: {kind}, backbone: test_resnet, width: 16}}"], method=name)
    torch.manual_seed(0)
    model = build_model(config.model, 3)
    method = METHODS[config.model.task].get(name, SourceOnly)(model, config, torch.tensor([5.0, 1, 0]))
    objective = torch.nn.parallel.DistributedDataParallel(method) if ranks > 1 else method
    for case in cases:
        steps = results[f"{setup}, {case}"] = []
        for degenerate_ranks in range(1, ranks + 1):
            method.zero_grad()
            losses = torch.stack(
                list(objective(batch_for(case if rank < degenerate_ranks else "", model, name)).values())
            )
            losses.sum().backward()
            gradient = torch.cat([weight.grad.flatten() for weight in method.parameters() if weight.requires_grad])
            finite = bool(losses.isfinite().all() and gradient.isfinite().all())
            steps.append({"finite": finite, "losses": losses.tolist(), "gradient": gradient.sum().item()})
Path(folder, f"{rank}-{ranks}").write_text(json.dumps(results))
if ranks > 1:
    dist.destroy_process_group()
