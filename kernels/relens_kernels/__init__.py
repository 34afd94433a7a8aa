"""Fused Jensen-Shannon and Gaussian-kernel operators for PyTorch.

CUDA tensors run Triton kernels, and other tensors run a PyTorch form in bounded memory. Inputs may be fp32, fp16 or
bf16; sums and results are fp32.
"""

from relens_kernels.gaussian import gaussian_moments, moment_discrepancy
from relens_kernels.js import js_distance, js_divergence
from relens_kernels.pairwise_js import pairwise_js_distance

__all__ = ["gaussian_moments", "js_distance", "js_divergence", "moment_discrepancy", "pairwise_js_distance"]
