import copy

import numpy as np
import pytest
import timm
import torch
import torchvision.ops
from PIL import Image
from torch import nn

from relens.config import ModelConfig, load_config
from relens.data.pictures import decode, fit
from relens.errors import InputError
from relens.inference.bundle import ModelCard
from relens.inference.engines import onnx_session
from relens.inference.preprocessing import model_input
from relens.inference.runtime import ExportedModel
from relens.inference.suppression import suppress
from relens.models.assignment import assign
from relens.models.boxes import best_boxes, ciou_loss
from relens.models.export import export_onnx
from relens.models.kinds import build_model
from relens.models.layers import backbone_layers
from relens.models.one_stage import OneStageDetector
from relens.models.quantise import quantise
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


@pytest.mark.parametrize(("size", "first"), [("n", 16), ("s", 32), ("m", 48), ("l", 64), ("x", 80)])
def test_dabs_sizes_have_the_widths_of_table_7(size, first):
    config = ModelConfig(backbone=f"dab-{size}")
    model = build_model(config, 2)
    assert model.layers()[0][0].out_channels == first
    assert [level.shape[1] for level in model.encode(torch.zeros(2, 64, 64, 3))] == [first * 4, first * 8, first * 16]
    assert config.pretrained_backbone is None


@pytest.mark.parametrize("backbone", ["resnet18", "mobilenetv3_small_050", "convnext_atto", "dab-n"])
def test_a_classifier_gives_the_same_scores_wherever_it_is_frozen(backbone):
    model = build_model(ModelConfig(kind="classifier", backbone=backbone), 3).eval()
    images, stages = torch.rand(2, 64, 64, 3) * 255, []
    expected = model.classify(model.bottleneck(model.encode(images)[-1].mean((2, 3)))).softmax(-1)
    for count in 0, len(model.layers()) // 2, len(model.layers()):
        model.freeze(count)
        stages.append(model.trunk_stages)
        torch.testing.assert_close(model(images)[0], expected)
        assert not model.trunk(images).requires_grad
    assert 0 == stages[0] < stages[1] < stages[2] == len(model.stages())


def test_a_backbone_with_no_pyramid_is_refused():
    with pytest.raises(InputError, match="strides 8, 16 and 32"):
        build_model(ModelConfig(backbone="test_vit"), 2)


@pytest.fixture(scope="module", params=["faster-rcnn", "ssd"])
def taught(request):
    """One of torchvision's detectors, once it has learned a white box on noise."""
    torch.manual_seed(0)
    model = build_model(ModelConfig(kind=request.param, backbone="test_resnet", width=16), 2)
    targets = Targets(torch.tensor([[[30.0, 20, 70, 50]], [[0, 0, 0, 0]]]), torch.tensor([[[0.0, 1]], [[0, 0]]]))
    optimiser = torch.optim.Adam(model.parameters(), 0.002)
    for _ in range(120):
        images = torch.rand(2, 96, 96, 3) * 60
        images[0, 20:50, 30:70] = 255
        optimiser.zero_grad()
        model.loss(model.features(images), targets).backward()
        optimiser.step()
    return model.eval(), images, targets


def test_torchvisions_detectors_learn_a_box(taught):
    model, images, targets = taught
    boxes, scores = model(images)
    torch.testing.assert_close(boxes[0, scores[0, :, 1].argmax()], targets.xyxy[0, 0], atol=5, rtol=0)
    assert scores[0, :, 1].max() > 0.5 > scores[1].max()


def test_their_loss_weighs_classes_and_ignores_crowds(taught):
    model, images, targets = taught

    def loss(targets, weights=None):
        torch.manual_seed(0)
        return model.loss(model.features(images), targets, weights).item()

    wrong = targets._replace(scores=targets.scores.flip(-1))
    assert loss(wrong, torch.tensor([1.0, 9])) == pytest.approx(loss(wrong))
    assert loss(wrong, torch.tensor([3.0, 1])) > 2 * loss(wrong)
    elsewhere = Targets(torch.tensor([[[70.0, 70, 90, 90], [0, 0, 0, 0]]] * 2), torch.tensor([[[1.0, 0], [0, 0]]] * 2))
    crowded = Targets(elsewhere.xyxy.clone(), elsewhere.scores)
    crowded.xyxy[0, 1] = torch.tensor([20, 10, 80, 60])

    def score_after(targets):
        learner = copy.deepcopy(model)
        optimiser = torch.optim.Adam(learner.parameters(), 0.0005)
        for _ in range(15):
            optimiser.zero_grad()
            learner.loss(learner.features(images), targets).backward()
            optimiser.step()
        return learner(images)[1][0, :, 1].max()

    assert score_after(crowded) > score_after(elsewhere) + 0.1


@pytest.mark.parametrize(("height", "width", "vehicle"), [(96, 96, True), (160, 288, True), (256, 64, False)])
def test_their_exported_files_agree_with_pytorch_at_any_shape(taught, height, width, vehicle):
    model = taught[0]
    exported = ExportedModel(export_onnx(model, ModelCard(classes=["a", "b"], size=96, thresholds=[0.5, 0.5])))
    image = np.random.default_rng(0).integers(60, size=(1, height, width, 3), dtype=np.uint8)
    if vehicle:
        image[0, -76:-46, -66:-26] = 255
    for ours, theirs in zip(exported.outputs(image), model(torch.from_numpy(image)), strict=True):
        # Proposals of nearly equal score may come in either order.
        np.testing.assert_allclose(np.sort(ours, axis=1), np.sort(theirs.detach(), axis=1), atol=0.01, rtol=1e-3)
    assert bool(exported.detect(fit(Image.fromarray(image[0]), max(height, width)))) == vehicle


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
    exported = ExportedModel(export_onnx(detector, ModelCard(classes=["a", "b"], size=160, thresholds=[1, 1])))
    picture = fit(Image.fromarray(np.random.default_rng(0).integers(255, size=(*size[::-1], 3), dtype=np.uint8)), 160)
    boxes, scores = (output[0].detach().numpy() for output in detector(torch.from_numpy(model_input(picture))))
    boxes = (boxes * max(size) / 160).clip(0, size * 2)
    scores = scores * (boxes[:, 2:] > boxes[:, :2]).all(1, keepdims=True)
    position, label = np.unravel_index(scores.argmax(), scores.shape)
    best = exported.detect(picture, 0.001)[0]
    assert (best.label, best.score) == ("ab"[label], pytest.approx(scores.max(), abs=1e-5))
    assert best.xyxy == pytest.approx(boxes[position], abs=0.05)
    assert exported.detect(picture) == ()


def test_int8_on_openvino_gives_what_it_does_on_onnx_runtime_and_nearly_what_float_does(scenes):
    config = load_config("cpu", settings=["model.pretrained=false"])
    torch.manual_seed(0)
    model = OneStageDetector(config.model, 3)
    images = [model_input(decode(path.read_bytes(), 320)) for path in sorted(scenes.footage.iterdir())[:4]]
    for _ in range(30):  # Gives the norms their statistics.
        with torch.no_grad():
            model(torch.from_numpy(images[0]))
    exported = export_onnx(model, ModelCard(classes=list("abc"), size=320, thresholds=[0.4] * 3))
    int8 = quantise(exported, images)
    ours, theirs = ExportedModel(int8).outputs(images[0])[1], onnx_session(int8).run(None, {"images": images[0]})[1]
    exact = ExportedModel(exported).outputs(images[0])[1]
    assert len(int8) < len(exported) / 3 and ExportedModel(int8).card.int8
    assert np.abs(ours - exact).mean() < 1.5 * np.abs(theirs - exact).mean() < 0.3 * exact.std()
