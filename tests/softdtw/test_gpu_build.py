"""The interpreter runs the kernel as Python, so check too that Triton's compiler accepts it."""

import os
import subprocess
import sys
from importlib.util import find_spec

import pytest

SCRIPT = """
import triton
from triton.backends.compiler import GPUTarget
from gluonts_tfc.softdtw.gpu_kernel import BLOCK, pairs

for precision, soft in [("*fp32", True), ("*fp32", False), ("*fp64", True)]:
    arrays = ["*fp64", "*i32", "*fp64", "*fp64", "*i32", "*i64", "*i64", *[precision] * 3]
    signature = dict(zip(pairs.arg_names, arrays + ["i32"] * 7 + ["constexpr"] * 2, strict=True))
    source = triton.compiler.ASTSource(pairs, signature, {"SOFT": soft, "LANES": BLOCK})
    compiled = triton.compile(source, target=GPUTarget("cuda", 90, 32))
    assert compiled.asm["cubin"]
    if precision == "*fp32":
        assert compiled.asm["ptx"].count("ex2.approx") == 12 * soft
"""


@pytest.mark.skipif(not find_spec("triton"), reason="needs triton")
def test_the_kernel_compiles_for_an_h100_with_three_exponentials_a_cell(tmp_path):
    environment = os.environ | {"TRITON_INTERPRET": "0", "TRITON_CACHE_DIR": str(tmp_path)}
    subprocess.run([sys.executable, "-c", SCRIPT], check=True, env=environment, timeout=300)
