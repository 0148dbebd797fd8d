"""The first chapter's kernel as the compiler leaves it, and the script with which a reader gets the same."""

import re
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

from tests.book.cases import Cases
from tests.book.material import shortened
from tests.oracle.excerpts import Citation, Excerpt, StaleError, cuda_source, error_of
from tilemodel.api.examples import EXAMPLES
from tilemodel.notebook import excerpt_text

EXAMPLE = "example:matmul_relu"
lowered = partial(cuda_source, EXAMPLE, "matmul_relu")

ON_A_CPU = """\
import tilelang
from tilelang import tvm
from matmul_relu import matmul_relu

target = tvm.target.Target({"kind": "cuda", "arch": "sm_90a"})
with target:
    program = matmul_relu.get_tir(num_stages=3)
    print(tilelang.lower(program, target=target).kernel_source)
"""

# What hides the shape of the generated code: pragmas, index arithmetic and long lists of arguments.
SHORTENINGS = {
    r" *#pragma unroll\n": "",
    r"&(\w+)\[[^\]]*\]": r"&\1[...]",
    r"<(?:tl::DataType::\w+, )+(\d+, \d+, \d+),.*\);": r"<..., \1, ...>(...);",
    r"main_kernel\(.*\) \{": "main_kernel(...) {",
    r"\(C \+ .*\) = ": "(C + ...) = ",
    r"\], .*, \(k \* 64\).*\);": "], ...);",
}
SWEEP_NAMES = ("K", "block_M", "block_N", "block_K", "num_stages", "threads")
SWEEP = [
    (256, 32, 32, 32, 2, 32),
    (256, 64, 32, 32, 3, 64),
    (256, 64, 64, 32, 0, 128),
    (256, 64, 64, 32, 1, 64),
    (512, 128, 64, 64, 4, 128),
    (1000, 128, 128, 64, 3, 256),
]


def annotated(target, notes):
    """The source, shortened, with each of `notes` as a comment above every line that holds its key."""

    def produce():
        source = shortened(lowered(target), SHORTENINGS)()
        for phrase, note in notes.items():
            source, count = re.subn(rf"(?m)^( *).*{re.escape(phrase)}", rf"\1// {note}\n\g<0>", source)
            if not count:
                raise StaleError(f"the source for {target} has no {phrase!r}")
        return source

    return produce


def script_that_prints_the_source():
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "matmul_relu.py").write_text(EXAMPLES[EXAMPLE], encoding="utf-8")
        run = subprocess.run([sys.executable, "-c", ON_A_CPU], cwd=folder, capture_output=True, text=True)
    if lowered("sm_90a")() not in run.stdout:
        raise StaleError(f"the script does not print the kernel's source:\n{run.stderr}")
    return ON_A_CPU


def sweep():
    for values in SWEEP:
        settings = dict(zip(SWEEP_NAMES, values, strict=True))
        source = lowered("sm_80", **settings)()
        yield "// " + ", ".join(f"{name}={value}" for name, value in settings.items())
        yield " ".join(re.search(pattern, source)[0] for pattern in (r"float C_local\[\d+\];", r"for \(int k = .*?\)"))


def from_sweep(names, pattern):
    def rows():
        answers = re.findall(pattern, excerpt_text("compiler.sweep"))
        for values, answer in zip(SWEEP, answers, strict=True):
            yield {name: values[SWEEP_NAMES.index(name)] for name in names}, int(answer)

    return rows


A100 = annotated(
    "sm_80",
    {
        "extern __shared__": "One arena holds both tiles, three versions of each.",
        "float C_local[": "This thread's share of the fragment.",
        "for (int k = 0": "The steady state. The prologue has started tiles 0 and 1.",
        "for (int i_5": "T.copy, twice: start loading tile k + 2.",
        "cp_async_wait<2>": "Wait for tile k. The two newer ones may be in flight.",
        "for (int ki = 0": "T.gemm: from shared memory to registers, then multiply.",
        "for (int i_16": "T.Parallel: four of this thread's own elements at a time.",
        "for (int i_17": "T.copy: round to float16, and store two at a time.",
    },
)
H100 = annotated(
    "sm_90a",
    {
        "threadIdx.x < 128": "The producer: threads that the compiler added.",
        "mbarrier[((k % 3) + 3)].wait": "Wait until this version of the tiles is free.",
        "tl_shuffle_elect<128>": "T.copy, twice: one thread asks for each whole tile.",
        "warpgroup_reg_alloc": "The consumer: the threads that we asked for.",
        "mbarrier[(k_1 % 3)].wait": "Wait until the tiles have arrived.",
        "for (int i_1 = 0": "T.gemm, straight from shared memory.",
        "+ 3)].arrive()": "Hand this version back to the producer.",
    },
)
PIPELINE = "tilelang/cuda/pipeline.py"
PASS_LINES = {
    "ProducerConsumerWarpSpecialized": 109,
    "PipelinePlanning": 129,
    "InjectSoftwarePipeline": 130,
    "LayoutInference": 134,
    "LowerTileOp": 142,
    "LegalizeSafeMemoryAccess": 154,
    "VectorizeLoop": 212,
    "MergeSharedMemoryAllocations": 251,
    "ThreadSync": 258,
}


def between(first, last):
    return rf"(?s){first}.*?{last}"


EXCERPTS = {
    **{name: Citation(f"`{name}`", PIPELINE, line, f".{name}(") for name, line in PASS_LINES.items()},
    "pipeline": Citation("`tilelang/cuda/pipeline.py`", PIPELINE, 68, "def CUDAPassPipelineBodyPrologue"),
    "dump": Citation("that switch", "tilelang/transform/pass_config.py", 338, '"tl.enable_dump_ir"'),
    "refusal": Excerpt(error_of(lowered("sm_80", block_M=16, block_N=16)), language="text"),
    "a100_buffers": Excerpt(A100, (between("__launch_bounds__", r"float C_local\["),)),
    "a100_loop": Excerpt(A100, (between("// The steady state", r"^  \}"),)),
    "a100_epilogue": Excerpt(
        A100,
        (
            r"// T.Parallel.*\n.*",
            r"\.x = max",
            r"\*\(float4\*\)\(C_local.* = .*\n.*\n.*\n.*",
            "half2_rn",
            r"\(C \+.*\n.*",
        ),
    ),
    "h100": Excerpt(
        H100,
        (
            "__launch_bounds__",
            "uint64_t mbarrier_mem",
            between("// The producer", "warpgroup_reg_alloc"),
            between(r"for \(int k_1", r"^      \{"),
            between("// T.gemm", "warpgroup_wait"),
            between(r"^      \}", r"^    \}"),
            r"^  \}\n\}",
        ),
    ),
    "on_a_cpu": Excerpt(script_that_prints_the_source, language="python"),
    "more_threads": Excerpt(
        shortened(lowered("sm_90a", threads=256), SHORTENINGS), (r"__launch_bounds__", r"float C_local\[")
    ),
    "ragged": Excerpt(shortened(lowered("sm_80", M=1000)), (r"if \(.*blockIdx.y.*\) \{$",)),
    "sweep": Excerpt(lambda: "\n".join(sweep())),
}
CASES = {
    "accumulators": Cases(
        "six settings of this chapter's kernel, on an A100.",
        from_sweep(("block_M", "block_N", "threads"), r"C_local\[(\d+)"),
    ),
    "trips": Cases(
        "six settings of this chapter's kernel, on an A100.",
        from_sweep(("K", "block_K", "num_stages"), r"k < (\d+)"),
    ),
}
