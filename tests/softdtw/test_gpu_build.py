"""The interpreter runs the kernel as Python, so check too that Triton's compiler accepts it."""

import os
import subprocess
import sys
from importlib.util import find_spec

import pytest

SCRIPT = """
import triton
from triton.backends.compiler import GPUTarget
from gluonts_tfc.softdtw.gpu import LANES, STRIP
from gluonts_tfc.softdtw.gpu_kernel import fill

forms = [("*fp32", True, False), ("*fp32", False, True), ("*fp64", True, True)]
for precision, soft, banded in forms:
    arrays = ["*fp64", "*i32", "*fp64", "*fp64", "*fp64", "*i32", "*i32", "*fp64", *[precision] * 2]
    signature = dict(zip(fill.arg_names, arrays + ["i32"] * 6 + ["constexpr"] * 4, strict=True))
    form = {"SOFT": soft, "BANDED": banded, "STRIP": STRIP, "LANES": LANES}
    source = triton.compiler.ASTSource(fill, signature, form)
    compiled = triton.compile(source, target=GPUTarget("cuda", 90, 32))
    assert compiled.asm["cubin"]
    if precision == "*fp32":
        assert compiled.asm["ptx"].count("ex2.approx") == 2 * STRIP * soft
"""


@pytest.mark.skipif(not find_spec("triton"), reason="needs triton")
def test_the_kernel_compiles_for_an_h100_with_two_exponentials_a_cell(tmp_path):
    environment = os.environ | {"TRITON_INTERPRET": "0", "TRITON_CACHE_DIR": str(tmp_path)}
    subprocess.run([sys.executable, "-c", SCRIPT], check=True, env=environment, timeout=300)
