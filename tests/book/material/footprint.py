from tests.book.cases import Cases, from_corpus, grid, magnitude
from tests.book.material import shortened
from tests.oracle.adapters import arena, smem
from tests.oracle.excerpts import Citation, Excerpt, Message, cuda_source
from tilemodel import get_target

BEFORE_AMPERE = ("sm_70", "sm_75")  # their GEMMs pad tiles, or add buffers of their own
MERGE = "src/transform/merge_shared_memory_allocations.cc"


def is_ordinary(given):
    return given["arch"] not in BEFORE_AMPERE and not given["pass_configs"]


def gemm_case(given, observed):
    if given["family"] in ("gemm", "gemm_staged") and is_ordinary(given) and observed["status"] == "ok":
        tile = {f"block_{axis.upper()}": given[f"block_{axis}"] for axis in "mnk"}
        c_dtype = given["out_dtype"] if given["family"] == "gemm_staged" else None
        inputs = tile | {"num_stages": given["stages"], "dtype": given["dtype"], "c_dtype": c_dtype}
        return inputs, observed["dynamic_shared_bytes"]
    return None


def gemm_bytes(block_M, block_N, block_K, num_stages, dtype, c_dtype):
    case = {"family": "gemm_staged" if c_dtype else "gemm", "arch": "sm_120", "stages": num_stages, "threads": 32}
    case |= {"block_m": block_M, "block_n": block_N, "block_k": block_K, "m": 1536, "n": 1536, "k": 1536}
    case |= {"dtype": dtype, "out_dtype": c_dtype or "float32", "trans_b": True, "pass_configs": {}}
    return smem.lower(case).dynamic_shared_bytes


def attention_inputs(given):
    tile = {"block_M": given["block_m"], "block_N": given["block_n"], "dim": given["head_dim"]}
    return tile | {"num_stages": given["stages"]}


def attention_case(given, observed):
    if given.get("stage_output") and is_ordinary(given) and observed["status"] == "ok":
        return attention_inputs(given), observed["offsets"]
    return None


def occupancy_case(given, observed):
    target = get_target(given["device"])
    if (
        observed["limited_by"] == ["shared memory"]
        and observed["blocks_per_sm"]
        and target.reserved_smem_per_block_bytes
    ):
        inputs = {"block_bytes": given["shared_bytes"], "sm_bytes": target.smem_per_sm_bytes}
        return inputs, observed["blocks_per_sm"]
    return None


def arena_cases(field, **options):
    rows = from_corpus("arena", lambda given, observed: (given, observed[field]))
    return Cases("three to eight buffers, of whole KiB, that start and end at any statement.", rows, **options)


def overlapping_buffers():
    """Three buffers whose sizes tie in every way, and a fourth that needs a gap."""
    for choice in grid(a=(1024, 2048), b=(1024, 2048), d=(1024, 3072), first=(0, 1), last=(1, 2))():
        a, b, d, first, last = choice.values()
        yield {"buffers": [["a", a, 0, 0], ["b", b, first, last], ["c", 2048, 0, 1], ["d", d, 2, 2]]}


CASES = {
    "gemm": Cases(
        "pipelined GEMMs for sm_80 and later, with no pass configs.",
        from_corpus("smem", gemm_case),
        package=gemm_bytes,
        more_inputs=grid(
            block_M=(32, 64),
            block_N=(16, 80),
            block_K=(32, 96),
            num_stages=(0, 1, 6),
            dtype=("float16", "int8"),
            c_dtype=(None, "float32"),
        ),
        size=lambda inputs: (inputs["c_dtype"] is not None, round(magnitude(inputs), 6)),  # one idea to a miss
    ),
    "arena": arena_cases("dynamic_shared_bytes"),
    "offsets": arena_cases(
        "offsets",
        package=lambda buffers: arena.predict({"buffers": buffers})["offsets"],
        more_inputs=overlapping_buffers,
    ),
    "occupancy": Cases(
        "blocks that shared memory alone limits, on sm_80 and later.",
        from_corpus("occupancy", occupancy_case),
        judge="NVIDIA's calculator",
    ),
    "attention": Cases("attention for sm_80 and later, with no pass configs.", from_corpus("smem", attention_case)),
}

ON_ADA, ON_HOPPER = (cuda_source("example:staged_gemm", "matmul", target) for target in ("sm_89", "sm_90a"))
EXCERPTS = {
    "versions": Citation("`InjectSoftwarePipeline`", "src/transform/inject_pipeline.cc", 1488, "ComputeBufferVersions"),
    "versions_with_tma": Citation(
        "`MultiVersionBufferRewriter`", "src/cuda/transform/multi_version_buffer_rewriter.cc", 608, "num_stages"
    ),
    "ring": Excerpt(shortened(ON_HOPPER, {r", \(k \* 64\).*": ", ...);"}), keep=(r"tma_load\(A_desc",)),
    "merge": Citation("`MergeSharedMemoryAllocations`", MERGE, 1626, "Pass MergeSharedMemoryAllocations"),
    "pack": Citation("`LinearScanPack`", MERGE, 983, "LinearScanPack"),
    "offsets": Excerpt(ON_ADA, keep=(r"extern __shared__.*(?:\n.*buf_dyn_shmem \+.*)+",)),
    "barriers": Excerpt(ON_HOPPER, keep=(r"__shared__ .*mbarrier_mem",)),
    "launch": Citation("the launch", "tilelang/jit/adapter/wrapper.py", 29, "Failed to set the allowed"),
    "too_big": Message(
        "Failed to set the allowed dynamic shared memory size to <bytes>", "tilelang/jit/adapter/wrapper.py", 29
    ),
}
