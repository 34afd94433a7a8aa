import math

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist, jensenshannon

import relens_kernels as fused
from relens_kernels import forms, gaussian, js, pairwise_js, plain

DTYPES = [torch.float32, torch.float16, torch.bfloat16]
ROUNDING = {torch.float32: 3e-4, torch.float16: 2e-3, torch.bfloat16: 1e-2}
LAYOUTS = {
    "dense": lambda x: x,
    "transposed": lambda x: x.T.contiguous().T,
    "strided": lambda x: x.repeat_interleave(2, 0).repeat_interleave(3, 1)[::2, 1::3],
}
normalizations = st.sampled_from(["l1", "softmax"])


@st.composite
def matrices(draw, rows, columns):
    torch.manual_seed(draw(st.integers(0, 1000)))
    x = torch.randn(rows, columns)
    kind = draw(st.sampled_from(["signed", "sparse", "zero row"]))
    if kind == "sparse":
        x = x.abs() * (torch.rand_like(x) < 0.3)
    if kind == "zero row":
        x[:1] = 0
    return LAYOUTS[draw(st.sampled_from(list(LAYOUTS)))](x.to(draw(st.sampled_from(DTYPES))))


def check(name, device, inputs, **options):
    """The operator's result and both gradients are those of the formula in float64, for a random upstream."""
    ours = [x.to(device).detach().requires_grad_() for x in inputs]
    exact = [x.double().requires_grad_() for x in inputs]
    result, expected = getattr(fused, name)(*ours, **options), getattr(plain, name)(*exact, **options)
    assert result.dtype == torch.float32
    upstream = torch.randn(expected.shape, generator=torch.Generator().manual_seed(1))
    if "distance" in name:
        # Near zero the root magnifies rounding, so values are compared as squares and slopes are not compared.
        torch.testing.assert_close(result.cpu().double() ** 2, expected**2, atol=2e-6, rtol=1e-5)
        upstream *= expected > 0.02
    else:
        torch.testing.assert_close(result.cpu().double(), expected, atol=2e-5, rtol=1e-4)
    result.backward(upstream.to(device))
    expected.backward(upstream.double())
    for mine, truth in zip(ours, exact, strict=True):
        assert mine.grad.dtype == mine.dtype
        largest = truth.grad.abs().max().item() if truth.numel() else 0
        torch.testing.assert_close(
            mine.grad.cpu().double(), truth.grad, atol=ROUNDING[mine.dtype] * largest + 5e-6, rtol=0
        )


@pytest.mark.parametrize("name", ["js_divergence", "js_distance"])
@given(st.data(), st.sampled_from([0, 1, 3, 67]), st.sampled_from([1, 5, 33, 131, 1025]), normalizations)
def test_row_wise_js(device, name, data, rows, columns, normalize):
    check(name, device, [data.draw(matrices(rows, columns)) for _ in "ab"], normalize=normalize)


@pytest.mark.parametrize("normalize", ["l1", "softmax"])
@pytest.mark.parametrize("columns", [4096, 4097, 13001])
def test_rows_of_several_tiles(device, columns, normalize):
    torch.manual_seed(0)
    check("js_distance", device, [torch.randn(2, columns) * 3, torch.randn(2, columns)], normalize=normalize)


@given(st.data(), *[st.sampled_from([0, 1, 5, 19])] * 2, st.sampled_from([1, 7, 37]), normalizations)
def test_pairwise_js(device, data, rows, others, columns, normalize):
    inputs = [data.draw(matrices(count, columns)) for count in (rows, others)]
    check("pairwise_js_distance", device, inputs, normalize=normalize)


def test_pairwise_js_with_large_tiles(device, monkeypatch):
    if forms.uses_triton(torch.empty(0, device=device)):
        monkeypatch.setattr("relens_kernels.triton.pairwise_js._LARGE_TILES", 0)
    torch.manual_seed(0)
    check("pairwise_js_distance", device, [torch.rand(70, 67), torch.rand(65, 67)])


@given(
    st.data(),
    st.sampled_from([0, 1, 9, 300]),
    st.sampled_from([1, 4, 33, 130]),
    st.sampled_from([0.25, 1.0, 3.0]),
    st.sampled_from([0, 1, 4, 9]),
)
def test_gaussian_moments(device, data, rows, columns, gamma, order):
    x = data.draw(matrices(rows, columns))
    check("gaussian_moments", device, [x, torch.rand(2 * rows)[::2]], gamma=gamma, order=order)


def test_the_pytorch_forms_agree_across_pieces():
    torch.manual_seed(0)
    a, b = torch.rand(2, 90, 7001)
    assert a.numel() > 2 * forms.BLOCK_ELEMENTS
    check("js_distance", "cpu", [a, b])
    check("pairwise_js_distance", "cpu", [a[:13], b[:17]])
    check("gaussian_moments", "cpu", [a, b[:, 0]])


def test_distances_are_scipys(device):
    a, b = torch.rand(2, 6, 40, generator=torch.Generator().manual_seed(0))
    rows = fused.js_distance(a.to(device), b.to(device)).cpu()
    pairs = fused.pairwise_js_distance(a.to(device), b.to(device)).cpu()
    np.testing.assert_allclose(rows, jensenshannon(a.double(), b.double(), base=2, axis=1), atol=1e-5)
    np.testing.assert_allclose(pairs, cdist(a, b, "jensenshannon") / math.sqrt(math.log(2)), atol=1e-5)


@pytest.mark.parametrize("normalize", ["l1", "softmax"])
@pytest.mark.parametrize("name", ["js_divergence", "js_distance", "pairwise_js_distance"])
def test_identical_rows_are_at_zero_with_no_pull(device, name, normalize):
    torch.manual_seed(0)
    a = torch.cat([torch.randn(3, 50).relu(), torch.zeros(1, 50)]).to(device).requires_grad_()
    result = getattr(fused, name)(a, a.detach().clone(), normalize)
    result = result.diagonal() if result.ndim == 2 else result
    result.sum().backward()
    assert result.max() < 5e-4
    assert a.grad.abs().max() < 1e-3


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("name", ["js_divergence", "js_distance", "pairwise_js_distance"])
def test_huge_logits(device, name, dtype):
    a = torch.tensor([[1e4, -1e4, 0], [1e4, 1e4, -1e4], [-1e4, -1e4, -1e4]], dtype=dtype)
    check(name, device, [a, a.roll(1, 1)], normalize="softmax")


@pytest.mark.parametrize("normalize", ["l1", "softmax"])
@pytest.mark.parametrize("name", ["js_distance", "pairwise_js_distance"])
def test_a_nan_is_not_hidden(device, name, normalize):
    a = torch.tensor([[1.0, math.nan], [1.0, 2.0]], device=device)
    result = getattr(fused, name)(a, torch.ones_like(a), normalize)
    assert result[0].isnan().all()
    assert result[1].isfinite().all()


def test_large_inputs_map_to_zero(device):
    check("gaussian_moments", device, [torch.tensor([[1e4, -1e4, 0.5]]), torch.ones(1)])


def test_the_feature_map_tends_to_the_kernel(device):
    points = torch.tensor([[-0.9, 0.2, 1.0]], device=device)
    kernel = (-0.8 * (points.T - points) ** 2).exp()
    errors = []
    for order in (1, 4, 12):
        mapped = fused.gaussian_moments(points, torch.ones(1, device=device), 0.8, order)[0]
        errors.append((mapped.T @ mapped - kernel).abs().max())
    assert errors[0] > errors[1] > errors[2]
    assert errors[2] < 1e-5


def test_the_discrepancy_is_that_of_means_plus_that_of_variances():
    means, variances = torch.tensor([[3.0, 4.0]]), torch.tensor([[5.0, 12.0]])
    moments = torch.stack([means, variances + means**2]).requires_grad_()
    assert fused.moment_discrepancy(moments, torch.zeros(2, 1, 2)) == 5 + 13
    fused.moment_discrepancy(moments, moments.detach()).backward()
    assert moments.grad.eq(0).all()


def objective(a, b):
    moments = fused.gaussian_moments(a, b[:, 0])
    return fused.js_distance(a, b).sum() + fused.pairwise_js_distance(a, b, "softmax").sum() + moments.sum()


def value_and_gradients(function, device):
    torch.manual_seed(0)
    inputs = [torch.rand(5, 9).to(device).requires_grad_() for _ in "ab"]
    value = function(*inputs)
    return value, *torch.autograd.grad(value, inputs)


def test_autocast_changes_nothing(device):
    with torch.autocast(device, dtype=torch.bfloat16):
        mixed = value_and_gradients(objective, device)
    torch.testing.assert_close(mixed, value_and_gradients(objective, device))


def test_compiles_as_one_graph(device):
    compiled = torch.compile(objective, fullgraph=True, backend="aot_eager")
    torch.testing.assert_close(value_and_gradients(compiled, device), value_and_gradients(objective, device))


def test_opcheck(device):
    a, b = (torch.rand(3, 5, device=device, requires_grad=True) for _ in "ab")
    torch.library.opcheck(js.js_forward, (a, b, False, True))
    torch.library.opcheck(js.js_forward, (a, b, True, False))
    torch.library.opcheck(pairwise_js.pairwise_forward, tuple(x.detach().softmax(1).requires_grad_() for x in (a, b)))
    torch.library.opcheck(gaussian.moments_forward, (a, torch.rand(3, device=device, requires_grad=True), 1.0, 2))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: fused.js_distance(torch.ones(2, 3), torch.ones(3, 3)), "2 and 3 rows"),
        (lambda: fused.js_distance(torch.ones(3), torch.ones(3)), r"\[rows, D\]"),
        (lambda: fused.js_distance(torch.ones(1, 3), torch.ones(1, 3), "l2"), "normalize"),
        (lambda: fused.pairwise_js_distance(torch.ones(2, 3), torch.ones(2, 4)), "one D"),
        (lambda: fused.js_distance(torch.ones(1, 3).double(), torch.ones(1, 3)), "float64"),
        (lambda: fused.gaussian_moments(torch.ones(2, 3), torch.ones(3)), "one weight"),
        (lambda: fused.gaussian_moments(torch.ones(2, 3), torch.ones(2), order=16), "order"),
    ],
)
def test_bad_arguments(call, message):
    with pytest.raises((ValueError, TypeError), match=message):
        call()
