import copy

import numpy as np
import pytest
import timm
import torch
import torchvision.ops
from PIL import Image
from torch import nn

from relens.config import load_config
from relens.data.pictures import fit
from relens.errors import InputError
from relens.inference.bundle import ModelCard
from relens.inference.preprocessing import model_input
from relens.inference.runtime import Detector
from relens.inference.suppression import suppress
from relens.models.assignment import assign
from relens.models.boxes import best_boxes, ciou_loss
from relens.models.export import export_onnx
from relens.models.layers import backbone_layers
from relens.models.one_stage import OneStageDetector
from relens.models.records import Targets
from relens.models.winograd import use_winograd


@pytest.fixture
def detector(tiny_settings):
    torch.manual_seed(0)
    return OneStageDetector(load_config("cpu", settings=tiny_settings).model, classes=2)


def random_boxes(count):
    corner = torch.rand(count, 2) * 60
    return torch.cat([corner, corner + 5 + torch.rand(count, 2) * 40], dim=1)


def test_ciou_is_torchvisions():
    torch.manual_seed(0)
    a, b = random_boxes(200), random_boxes(200)
    torch.testing.assert_close(ciou_loss(a, b), torchvision.ops.complete_box_iou_loss(a, b))


def test_suppression_is_torchvisions():
    torch.manual_seed(0)
    boxes, scores, labels = random_boxes(250), torch.rand(250), torch.randint(2, (250,))
    expected = torchvision.ops.batched_nms(boxes, scores, labels, 0.55).tolist()
    assert suppress(boxes.numpy(), scores.numpy(), labels.numpy()).tolist() == expected
    assert len(expected) < 250


def test_best_boxes_zeroes_the_covered_and_the_unsure():
    boxes = torch.tensor([[[0.0, 0, 10, 10], [1, 0, 11, 10], [20, 0, 30, 10], [40, 0, 50, 10]]])
    kept, scores = best_boxes(boxes, torch.tensor([[[0.6], [0.9], [0.5], [0.1]]]), 4, 0.3)
    assert kept[0, :, 2].tolist() == [11, 0, 30, 0]
    assert scores[0, :, 0].tolist() == pytest.approx([0.9, 0, 0.5, 0])


@pytest.mark.parametrize(("name", "count"), [("resnet18", 17), ("resnet50", 49)])
def test_layers_are_counted_as_the_paper_does_and_hold_every_weight(name, count):
    backbone = timm.create_model(name, features_only=True)
    layers = backbone_layers(backbone)
    assert len(layers) == count
    assert sum(len(list(part.parameters())) for layer in layers for part in layer) == len(list(backbone.parameters()))


@pytest.mark.parametrize("size", [(4, 4), (8, 12), (6, 8)])
def test_winograd_changes_no_result_and_no_gradient(size):
    torch.manual_seed(0)
    wide = [nn.Conv2d(96, 100, 3, padding=1, bias=False), nn.Conv2d(100, 96, 3, padding=1, bias=False)]
    direct = nn.Sequential(
        *wide, nn.Conv2d(96, 96, 3, stride=2, padding=1, bias=False), nn.Conv2d(96, 96, 3, padding=1)
    )
    switched = copy.deepcopy(direct)
    use_winograd(switched)
    assert [type(layer) is nn.Conv2d for layer in switched] == [False, False, True, True]
    x, results = torch.randn(3, 96, *size, requires_grad=True), []
    for model in direct, switched:
        y = model(x)
        results.append((y, *torch.autograd.grad(y.square().sum(), [x, *model.parameters()])))
    torch.testing.assert_close(*results, atol=1e-4, rtol=1e-4)


def test_an_unknown_backbone_is_named():
    with pytest.raises(InputError, match="no backbone 'resnot'"):
        OneStageDetector(load_config("cpu", settings=["model.backbone=resnot"]).model, 1)


def test_assignment_serves_tiny_boxes_and_ignores_crowds(detector):
    features = detector.features(torch.zeros(1, 128, 128, 3))
    boxes = torch.tensor([[[7.0, 7, 10, 10], [40, 8, 80, 48], [0, 96, 128, 128], [0, 0, 0, 0]]])
    scores = torch.tensor([[[1.0, 0], [0, 1], [0, 0], [0, 0]]])
    wanted = assign(*detector.predict(features), features.points, Targets(boxes, scores))
    tiny, large = (wanted.scores[0] > 0).T
    assert tiny.any() and large.sum() == 10
    assert (wanted.xyxy[0, tiny] == boxes[0, 0]).all() and (wanted.xyxy[0, large] == boxes[0, 1]).all()
    assert torch.equal(~wanted.counted[0], features.points[:, 1] > 96)


def test_the_loss_teaches_a_box(detector):
    image = torch.zeros(2, 96, 96, 3)
    image[0, 20:50, 30:70] = 255
    targets = Targets(torch.tensor([[[30.0, 20, 70, 50]], [[0, 0, 0, 0]]]), torch.tensor([[[0.0, 1]], [[0, 0]]]))
    optimiser = torch.optim.Adam(detector.parameters(), 0.005)
    for _ in range(80):
        optimiser.zero_grad()
        detector.loss(detector.features(image), targets).backward()
        optimiser.step()
    boxes, scores = detector(image)
    torch.testing.assert_close(boxes[0, scores[0, :, 1].argmax()], targets.xyxy[0, 0], atol=3, rtol=0)
    assert scores[0, :, 1].max() > 0.5 > scores[1].max()


@pytest.mark.parametrize("size", [(640, 360), (90, 300)])
def test_the_exported_file_gives_pytorchs_boxes_in_the_originals_pixels(detector, size):
    exported = Detector(export_onnx(detector, ModelCard(classes=["a", "b"], size=160, thresholds=[1, 1])))
    picture = fit(Image.fromarray(np.random.default_rng(0).integers(255, size=(*size[::-1], 3), dtype=np.uint8)), 160)
    boxes, scores = (output[0].detach().numpy() for output in detector(torch.from_numpy(model_input(picture))))
    boxes = (boxes * max(size) / 160).clip(0, size * 2)
    scores = scores * (boxes[:, 2:] > boxes[:, :2]).all(1, keepdims=True)
    position, label = np.unravel_index(scores.argmax(), scores.shape)
    best = exported.detect(picture, 0.001)[0]
    assert (best.label, best.score) == ("ab"[label], pytest.approx(scores.max(), abs=1e-5))
    assert best.xyxy == pytest.approx(boxes[position], abs=0.05)
    assert exported.detect(picture) == ()
