"""The cases and excerpts of book/gemm.ipynb."""

from tests.book.cases import Cases, from_corpus, grid
from tests.book.material import shortened
from tests.oracle.excerpts import Citation, Excerpt, cuda_source, error_of
from tests.sources import KERNELS
from tilemodel import lower_gemm

TARGETS = ("sm_80", "sm_86", "sm_89", "sm_90a", "sm_100a", "sm_120")
DTYPES = ("float16", "bfloat16", "float8_e4m3fn", "int8", "float32", "tfloat32")
POLICIES = ("Square", "FullRow", "FullCol")
RARE_OPTIONS = {"b_scope", "use_2cta", "block_scaled", "has_mbar"}


def is_plain(given, c_scope):
    """A T.gemm with no rare option, on whole warps, that accumulates in 32 bits."""
    return (
        (given["op"], given["c_scope"], given["trans_a"], given["pass_configs"]) == ("gemm", c_scope, False, {})
        and RARE_OPTIONS.isdisjoint(given)
        and given["arch"] in TARGETS
        and given["a_scope"] != "tmem"
        and given["a_dtype"] == given["b_dtype"] in DTYPES
        and given["accum_dtype"] == ("int32" if given["a_dtype"] == "int8" else "float32")
        and given["k"] % 32 == given["threads"] % 32 == 0
    )


def named(given, *names):
    inputs = {
        "target": given["arch"],
        "dtype": given["a_dtype"],
        **{f"block_{side.upper()}": given[side] for side in "mnk"},
        "threads": given["threads"],
        "policy": given["policy"],
        "transpose_B": given["trans_b"],
    }
    return {name: inputs[name] for name in names}


def family_case(given, observed):
    if is_plain(given, "fragment") and observed["instruction"] != "refused":
        return named(given, "target", "dtype", "block_M", "threads", "transpose_B"), observed["instruction"]
    return None


def partition_case(given, observed):
    if family_case(given, observed):
        tile = named(given, "block_M", "block_N", "threads", "policy")
        return {"family": observed["instruction"], **tile}, observed["warp_partition"]
    return None


def lowering_case(given, observed):
    if is_plain(given, "fragment"):
        inputs = named(given, "target", "dtype", "block_M", "block_N", "threads", "policy", "transpose_B")
        if observed["instruction"] == "refused":
            return inputs, "refused"
        return inputs, [observed[key] for key in ("instruction", "warp_partition", "shape")]
    return None


def calls_case(given, observed):
    if family_case(given, observed) and "issues" in observed:
        inputs = named(given, "block_M", "block_N", "block_K")
        return inputs | {"partition": observed["warp_partition"], "shape": observed["shape"]}, observed["issues"]
    return None


def tcgen05_case(given, observed):
    usual = (given["arch"], given["m"], given["a_dtype"], given["n"] % 16) == ("sm_100a", 128, "float16", 0)
    if usual and is_plain(given, "tmem"):
        calls = 0 if observed["instruction"] == "nothing_emitted" else observed.get("issues")
        if calls is not None:
            return named(given, "block_N", "block_K", "threads"), calls
    return None


def package_lowering(target, dtype, block_M, block_N, threads, policy, transpose_B):
    gemm = lower_gemm(
        m=block_M, n=block_N, k=64, target=target, dtype=dtype, threads=threads, policy=policy, trans_b=transpose_B
    )
    return "refused" if gemm.instruction == "refused" else (gemm.instruction, gemm.warp_partition, gemm.shape)


def package_tcgen05_calls(block_N, block_K, threads):
    return lower_gemm(m=128, n=block_N, k=block_K, threads=threads, target="sm_100a", c_scope="tmem").issues


CASES = {
    "family": Cases("GEMMs that compile, with C in a fragment.", from_corpus("gemm", family_case)),
    "partition": Cases("GEMMs that compile, with C in a fragment.", from_corpus("gemm", partition_case)),
    "lowering": Cases(
        "sm_80 on, C in a fragment, block_K a multiple of 32.",
        from_corpus("gemm", lowering_case),
        package=package_lowering,
        more_inputs=grid(
            target=("sm_80", "sm_90a"),
            dtype=("float16", "int8", "float32", "tfloat32"),
            block_M=(32, 96, 192, 256),
            block_N=(24, 96, 512),
            threads=(96, 256, 384),
            policy=POLICIES,
            transpose_B=(False, True),
        ),
    ),
    "calls": Cases("GEMMs that become mma or wgmma.", from_corpus("gemm", calls_case)),
    "tcgen05": Cases(
        "float16 on a B200, block_M = 128, C in tensor memory.",
        from_corpus("gemm", tcgen05_case),
        package=package_tcgen05_calls,
        more_inputs=grid(block_N=range(16, 513, 16), block_K=(64,), threads=(128, 224, 384)),
    ),
}


def kernel(target, **tile):
    return cuda_source("kernels/chapters/gemm.py", "matmul", target, M=1536, N=1536, K=1536, **tile)


def lone_gemm(**changes):
    """The source of a kernel that holds one T.gemm and nothing else."""

    def produce():
        from tests.oracle.recorders import compiler, gemm

        case = gemm.OPTIONAL | gemm.BASE | changes
        return compiler.kernel_body(compiler.lower(gemm.build(case), case["arch"]))

    return produce


def without_arguments(produce):
    """The calls' address arithmetic runs to hundreds of columns, and would hide the shapes."""
    return shortened(produce, {r"(tl::\w+(?:<.*?>)?)\(.+\);": r"\1(...);", r"(?:tl::DataType::\w+, )+": "..., "})


def refusal(produce):
    return Excerpt(error_of(produce), keep=(r".+",), language="text")


GEMM_CC = "src/cuda/op/gemm.cc"
MACROS = "tilelang/cuda/intrinsics/macro/"
BLACKWELL = {"arch": "sm_100a", "c_scope": "tmem"}
TCGEN05_BLOCK = (r"(?s)initialize_tcgen05_descriptor\(\.\.\.\);\n[^\n]*descriptor.*?tcgen05_mma_arrive",)

EXCERPTS = {
    "kernel": Excerpt((KERNELS / "chapters/gemm.py").read_text, keep=(r"(?s)^import.*",), language="python"),
    "select": Citation("`SelectInst`", GEMM_CC, 336, "SelectInst("),
    "allow": Citation("`AllowWgmma`", GEMM_CC, 89, "bool AllowWgmma("),
    "insisted": refusal(lone_gemm(op="wgmma_gemm", m=32)),
    "partition": Citation("`ComputeDefaultWarpPartition`", GEMM_CC, 169, "ComputeDefaultWarpPartition("),
    "group_partition": Citation("`ComputeWgmmaWarpPartition`", GEMM_CC, 248, "ComputeWgmmaWarpPartition("),
    "no_partition": refusal(kernel("sm_90a", block_M=96)),
    "odd_rows": refusal(kernel("sm_80", block_M=24)),
    "width": Citation("`select_wgmma_inst_n`", MACROS + "wgmma_macro_generator.py", 78, "def select_wgmma_inst_n"),
    "mma": Excerpt(
        without_arguments(kernel("sm_80", block_M=96)),
        keep=(r"for \(int ki\w* = 0", r"for \(int i.*\n.*for \(int j.*\n.*mma_sync.*\n.*"),
    ),
    "odd_depth": refusal(kernel("sm_80", block_M=128, block_K=24)),
    "narrow": refusal(kernel("sm_90a", block_M=128, block_N=24)),
    "atom": Citation("`GetTCGEN5MMAMeta`", "src/op/tcgen5_meta.h", 23, "GetTCGEN5MMAMeta("),
    "atom_count": Citation(
        "`tcgen05_num_inst_n`", MACROS + "tcgen05_macro_generator.py", 748, "def tcgen05_num_inst_n"
    ),
    "tcgen05": Excerpt(without_arguments(lone_gemm(**BLACKWELL)), keep=TCGEN05_BLOCK),
    "no_atom": refusal(lone_gemm(**BLACKWELL, m=64, n=32)),
    "dropped": Excerpt(without_arguments(lone_gemm(**BLACKWELL, threads=384)), keep=TCGEN05_BLOCK),
}
