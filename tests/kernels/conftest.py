import pytest
import torch

from relens_kernels import forms


@pytest.fixture(params=["pytorch", "triton"])
def device(request, monkeypatch):
    """A device on which the operators take each form. With no GPU, the real kernels run in Triton's interpreter."""
    if request.param == "pytorch":
        return "cpu"
    pytest.importorskip("triton", reason="Triton runs on Linux only")
    if torch.cuda.is_available():
        return "cuda"
    monkeypatch.setattr(forms, "uses_triton", lambda tensor: True)
    return "cpu"
