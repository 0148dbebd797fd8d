"""A mistake in a call gets one line that says what to give instead."""

import pytest

import tilemodel as tm
from tilemodel.core.errors import InputError

GEMM = "example:gemm"
GPU = {"kind": "cuda", "compute_capability": "9.0", "sms": 132}
MISTAKES = {
    "pass_configs is 3; give a dict": lambda: tm.lower_copy(tile=(64, 64), pass_configs=3),
    "cannot use a tile in local memory": lambda: tm.lower_copy(tile=(64, 64), dst="local", gemm=True),
    "1 to .* sides": lambda: tm.lower_copy(tile=(2,) * 40),
    "not a CUDA target": lambda: tm.lower_gemm(m=64, n=64, k=64, target="ascend"),
    "exp is not modelled for int32": lambda: tm.schedule_ascend_vector(tile=(8, 64), op="exp", dtype="int32"),
    "takes no accum_dtype": lambda: tm.carve(op="elementwise", shape=(64, 64), accum_dtype="float32"),
    "at least one tile": lambda: tm.estimate_footprint([]),
    "a footprint needs": lambda: tm.estimate_footprint(None),
    "disable_2cta is 'no'": lambda: tm.list_tcgen05_atoms(m=128, n=128, k=64, disable_2cta="no"),
    "must be a Tile": lambda: tm.estimate_footprint([(128, 64)]),
    "positive number": lambda: tm.describe_device("mine", **GPU, l2_mib="large"),
    "path or its text, and not both": lambda: tm.KernelFile(GEMM, text="pass"),
    "settings map names to values": lambda: tm.explain(GEMM, settings=["block_M=64"]),
    "2 reports.*use .kernels": lambda: tm.explain(GEMM, device=["A100", "H100"], advice=False).kernel,
    "path of a file or a folder": lambda: tm.check([]),
    "no such file or folder": lambda: tm.check("no_such_kernel.py"),
    "a grid maps names to lists": lambda: tm.prune(GEMM, grid=[64, 128], device="H100"),
    "prune takes one device": lambda: tm.prune(GEMM, grid={"block_M": [64]}, device=["A100", "H100"]),
    "is no autotuner": lambda: tm.pruned()(print),
    "give the text of an error": lambda: tm.why(" "),
}


@pytest.mark.parametrize("words", MISTAKES)
def test_a_mistake_is_explained_in_one_line(words):
    with pytest.raises(InputError, match=words) as raised:
        MISTAKES[words]()
    assert "\n" not in str(raised.value)
