"""What a release lacks is refused, with what to write instead. What it has, and the model does not, is unknown."""

import pytest

from tests.sources import kernel_source
from tilemodel import explain
from tilemodel.frontend.language import ASCEND, CUDA
from tilemodel.frontend.language.calls import NOT_MODELLED
from tilemodel.frontend.language.configs import FOLLOWED, NO_EFFECT
from tilemodel.frontend.releases import PASS_CONFIGS, listed, signature

REFUSED = [
    ({"body": "T.claer(A)"}, "no claer", "clear"),
    ({"body": "T.copy(A, A, disable_mta=True)"}, "no argument disable_mta", "disable_tma"),
    ({"body": "T.alloc_fragment((8,))"}, "without dtype", "dtype"),
    ({"body": "T.clear(A, None, 1)"}, "takes 2 positional", "buffer"),
    ({"body": "T.alloc_shared((8,), 'fp16')"}, "no dtype 'fp16'", "float16"),
    ({"body": "T.annotate_pass_configs({'tl.disable_wgmmma': True})"}, "no pass config", "tl.disable_wgmma"),
    ({"factory": "T.DataType('int8')"}, "no DataType", "T.dtype"),
    ({"top": "tilelang.PassConfigKey.TL_DISABLE_WGMA"}, "no TL_DISABLE_WGMA", "TL_DISABLE_WGMMA"),
    ({"top": "from tilelang.intrinsics import make_mma_swizzle_layout"}, "no module", "tilelang.cuda.intrinsics"),
    ({"top": "from tilelang.autotuner import jit"}, "no jit", "from tilelang."),
    ({"top": "from tilelang.autotuner import *", "decorator": "@jit"}, "NameError", "from tilelang."),
    ({"top": "from tvm import tir"}, "no tir", "tirx"),
    ({"decorator": "@tilelang.jit(out_ids=[1])"}, "no argument out_ids", "out_idx"),
    ({"body": "for _ in T.Persistent([2**2000, 4], 4, bx):\n    pass"}, "64 bits", "computed"),
    ({"body": "A[0, 0] = T.cast(2**2000, 'float32')"}, "64 bits", "float"),
]


@pytest.mark.parametrize(("parts", "message", "fix"), REFUSED, ids=[message for _, message, _ in REFUSED])
def test_what_is_not_there_is_refused_with_the_nearest_choice(parts, message, fix):
    (finding,) = explain(kernel_source(**parts), advice=False).kernel.findings
    assert (finding.code, message in finding.message, fix in finding.fix) == ("front-end-refusal", True, True), finding


@pytest.mark.parametrize(
    "body",
    [
        "T.ptx_ldmatrix(A)",
        "T.annotate_pass_configs({'tl.force_let_inline': True})",
        "T.clear(A, annotations={'anything': 1})",
        "T.match_buffer(A, (8,), offset_factor=4)",
    ],
)
def test_what_is_there_and_not_modelled_is_unknown(body):
    assert explain(kernel_source(body)).kernel.status == "unknown"


@pytest.mark.parametrize(
    "probe",
    [
        "try:\n    from tilelang.quantize import x\n    has = True\nexcept ImportError:\n    has = False",
        "has = hasattr(T, 'DataType')",
        "has = getattr(tilelang.PassConfigKey, 'TL_DISABLE_FAST_MATH', None) is not None",
        "import inspect\nhas = 'wg_wait' in inspect.signature(T.gemm).parameters",
    ],
)
def test_a_file_can_ask_what_the_release_has(probe):
    assert explain(kernel_source(top=probe, arguments="shown=has")).arguments == {"shown": False}


def test_each_release_has_its_own_table():
    source = kernel_source("T.clear(A)").replace("threads=128", "threads=128, name='mine'")
    statuses = [explain(source, tilelang_version=name).kernel.status for name in ("0.1.15", "0.1.16")]
    assert statuses == ["refused", "ok"]


def test_the_models_own_lists_name_only_what_is_real():
    assert listed("0.1.15", PASS_CONFIGS).keys() >= FOLLOWED | NO_EFFECT
    dialects = {"tilelang.language": CUDA, "tilelang.ascend.language": ASCEND}
    words = [word for path in dialects for word in listed("0.1.15", path).values() if word.startswith("(")]
    assert {name for word in words for name in signature(word).keywords} >= NOT_MODELLED
