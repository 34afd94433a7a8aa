"""Compile each distinct launch that the operators make, for a GPU that need not be present.

Run without Triton's interpreter: `python compile_for_gpus.py 90`. Prints one JSON line for each launch.
"""

import itertools
import json
import re
import subprocess
import sys
import tempfile

import torch
import triton
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource

from relens_kernels.gaussian import MAX_ORDER
from relens_kernels.triton import gaussian, js, pairwise_js

TYPES = {torch.float32: "*fp32", torch.float16: "*fp16", torch.bfloat16: "*bf16"}
launches = {}


def record(kernel, grid, *arguments, num_warps, maxnreg=None, **constants):
    """Specialise as a real launch does: on ones, and on multiples of 16."""
    signature, aligned = {}, []
    for index, (name, value) in enumerate(zip(kernel.arg_names, arguments, strict=False)):
        if isinstance(value, float):
            signature[name] = "fp32"
        elif isinstance(value, int) and value == 1:
            constants[name] = 1
        else:
            signature[name] = "i32" if isinstance(value, int) else TYPES[value.dtype]
            if not isinstance(value, int) or value % 16 == 0:
                aligned.append(index)
    signature = {name: signature.get(name, "constexpr") for name in kernel.arg_names}
    source = ASTSource(kernel, signature, constants, {(index,): [["tt.divisibility", 16]] for index in aligned})
    options = {"num_warps": num_warps, "maxnreg": maxnreg}
    launches[repr((kernel.__name__, signature, constants, aligned))] = kernel.__name__, constants, source, options


def empty(*shape, dtype=torch.float32):
    return torch.empty(shape, dtype=dtype, device="meta")


def make_launches():
    js.launch = pairwise_js.launch = gaussian.launch = record
    dtypes, switch = itertools.cycle(TYPES), [False, True]
    for columns, softmax, root in itertools.product([*js._WIDTHS, 65536], switch, switch):
        aligned = [empty(4096, columns, dtype=dtype) for dtype in TYPES]
        for a in [*aligned, empty(4095, columns - 1, dtype=next(dtypes))]:
            js.forward(a, a, empty(1), empty(1), softmax, root)
            js.backward(empty(1), a, a, empty(1), empty(1), a, a, softmax, root)
    for a in empty(1, 1), empty(1, 512), empty(512, 96).T:  # A size or a stride of 1 becomes a constant.
        js.forward(a, a, empty(1), empty(1), False, True)
        js.backward(empty(1).expand(2), a, a, empty(1), empty(1), a, a, False, True)
        gaussian.forward(a, empty(1), empty(2, 5, a.shape[1]), 1.0, 4)
        gaussian.backward(empty(1), a, empty(1), a, empty(1), 1.0, 4)
    for count, columns in (1, 1), (128, 96), (131, 97), (4096, 1024), (4097, 1025):
        p, result = empty(count, columns), empty(count, count)
        pairwise_js.forward(p, p, result)
        pairwise_js.backward(result, p, p, p, p)
    for order, columns in itertools.product(range(MAX_ORDER + 1), [4, 32, 1024, 1023]):
        x, weights, moments = empty(65536, columns, dtype=next(dtypes)), empty(65536), empty(2, order + 1, columns)
        gaussian.forward(x, weights, moments, 1.0, order)
        gaussian.backward(moments, x, weights, x, weights, 1.0, order)


if __name__ == "__main__":
    make_launches()
    for name, constants, source, options in launches.values():
        compiled = triton.compile(source, GPUTarget("cuda", int(sys.argv[1]), 32), options)
        with tempfile.NamedTemporaryFile(buffering=0) as file:
            file.write(compiled.asm["cubin"])
            usage = subprocess.check_output([triton.knobs.nvidia.cuobjdump.path, "-res-usage", file.name], text=True)
        registers, stack = map(int, re.search(r"REG:(\d+) STACK:(\d+)", usage).groups())
        print(json.dumps({"kernel": name, "constants": constants, "registers": registers, "spilled": stack}))
