"""The cases and excerpts of book/ascend.ipynb."""

import re
import subprocess
import sys

from tests.book.cases import Cases, from_corpus, grid
from tests.oracle.excerpts import Citation, Excerpt, error_of
from tests.sources import KERNELS
from tilemodel import schedule_ascend_gemm

KERNEL = KERNELS / "chapters/ascend.py"
RATED_DTYPES = ("bfloat16", "float16", "float8_e4m3fn", "float32")


def named_tile(given):
    return dict(zip(("block_M", "block_N", "block_K"), given["tile"], strict=True))


def is_half_gemm(given):
    """A loop like the chapter's: 16-bit operands in L1, with sides in whole sixteens."""
    return (
        given["kernel"] == "gemm_l1"
        and given["dtype"] in ("bfloat16", "float16")
        and all(side % 16 == 0 for side in given["tile"])
        and given["stages"] > 0
        and not given.get("persistent")
    )


def ii_case(given, observed):
    if is_half_gemm(given) and (observed["status"] == "ok" or given["epilogue"] == "gm"):
        return named_tile(given) | {"num_stages": given["stages"]}, observed.get("loop_ii", "refused")
    return None


def slice_case(given, observed):
    if is_half_gemm(given) and observed["status"] == "ok":
        return named_tile(given), observed["sub_k"]
    return None


def cube_case(given, observed):
    if given["dtype"] in RATED_DTYPES and "gemm" in observed.get("tasks", {}):
        _, ii_cycles = observed["tasks"]["gemm"]
        return named_tile(given) | {"dtype": given["dtype"]}, ii_cycles
    return None


def package_ii(block_M, block_N, block_K, num_stages):
    return schedule_ascend_gemm(tile=(block_M, block_N, block_K), num_stages=num_stages).ii_cycles or "refused"


CASES = {
    "ii": Cases(
        "16-bit GEMMs from L1; sides are multiples of 16, up to 512.",
        from_corpus("ascend", ii_case),
        package=package_ii,
        more_inputs=grid(
            block_M=(16, 80, 176, 512), block_N=(48, 192, 320), block_K=(16, 96, 256, 512), num_stages=(1, 2, 5)
        ),
    ),
    "slice": Cases("the chapter's GEMMs that compile.", from_corpus("ascend", slice_case)),
    "cube": Cases("GEMMs of any size, in four dtypes.", from_corpus("ascend", cube_case)),
}


def lower(instruments=(), **tile):
    import tilelang

    from tests.oracle.recorders.ascend import TARGET
    from tests.oracle.recorders.kernel_files import load

    with tilelang.tvm.transform.PassContext(opt_level=3, instruments=list(instruments)), TARGET:
        return tilelang.lower(load(KERNEL, "matmul").get_tir(M=1024, N=1024, K=6144, **tile), target=TARGET)


def estimated_ir():
    """The kernel as EstimateLatency leaves it, unindented and with each statement's operands cut."""
    from tilelang import tvm

    scripts = {}

    @tvm.instrument.pass_instrument
    class Keep:
        def run_after_pass(self, mod, info):
            scripts[info.name] = mod.script()

    lower([Keep()])
    script = re.sub(r"(?m)^ +", "", scripts["tl.EstimateLatency"])
    return re.sub(r"(T\.ascend_copy|T\.gemm)\(.*", r"\1(...)", script)


def source(**tile):
    """The generated source without its casts, and with the arguments of copies and GEMMs cut."""

    def produce():
        text = re.sub(r"(asc_copy\w+|ascend_gemm_l1<.*?>)\(.*", r"\1(...);", lower(**tile).kernel_source)
        return re.sub(r"static_cast<event_t>\(\((.*?)\)\)", r"\1", text)

    return produce


def printed():
    """What the kernel's file prints when a reader runs it."""
    return subprocess.run([sys.executable, KERNEL], capture_output=True, text=True, check=True).stdout


PASSES = "src/ascend/transform/"

EXCERPTS = {
    "kernel": Excerpt(KERNEL.read_text, keep=(r"(?s)^import.*return main",), language="python"),
    "script": Excerpt(KERNEL.read_text, keep=(r"(?s)^if __name__.*",), language="python"),
    "printed": Excerpt(printed, keep=("^latencies",), language="text"),
    "estimate": Citation("`EstimateLatency`", "tilelang/ascend/pipeline.py", 108, "EstimateLatency()"),
    "rates": Citation("`estimate_latency.h`", PASSES + "estimate_latency.h", 113, "mte2_gm_to_l1_min_ii"),
    "tasks": Excerpt(estimated_ir, keep=(r'"ii".*\n.*', r'"ii".*\n.*', r'"ii".*\n.*'), language="python"),
    "solver": Citation(
        "`z3_schedule_loop_python`", "tilelang/ascend/transform/z3_scheduler.py", 268, "def z3_schedule_loop_python"
    ),
    "loop": Excerpt(
        source(num_stages=3), keep=(r"for \(int.*\n.*", "asc_copy_gm2l1", r"asc_copy_gm2l1.*\n.*\n.*\n.*\n.*")
    ),
    "capacity": Citation("`AutoSchedule`", PASSES + "auto_schedule.cc", 872, "if (!idxs.empty())"),
    "too_big": Excerpt(error_of(source(block_M=256, block_N=256, block_K=1024)), keep=(r".+",), language="text"),
    "slices": Citation("`_compute_tile_k_sub`", "tilelang/ascend/op/gemm/gemm_mad.py", 206, "def _compute_tile_k_sub"),
    "no_slice": Excerpt(error_of(source(block_K=24)), keep=(r".+",), language="text"),
}
