from tests.book.cases import Cases, from_corpus, grid, magnitude
from tests.book.material import shortened
from tests.oracle.excerpts import Citation, Excerpt, cuda_source, error_of
from tilemodel import get_dtype, get_target, lower_copy

ANALYSIS = "src/cuda/op/copy_analysis.cc"
RARE_OPTIONS = {"cluster_mask", "coalesced_width", "force_cp_async", "dynamic_width"}
DTYPES = {1: "int8", 2: "float16", 4: "float32"}
TARGETS = {70: "sm_70", 75: "sm_75", 80: "sm_80", 89: "sm_89", 90: "sm_90a", 100: "sm_100a", 120: "sm_120"}
REQUESTS = {
    None: {},
    "T.tma_copy": {"op": "tma_copy"},
    "T.async_copy": {"op": "async_copy"},
    "prefer tma": {"prefer_instruction": "tma"},
    "prefer cp_async": {"prefer_instruction": "cp_async"},
    "prefer sync": {"prefer_instruction": "sync"},
    "disable_tma": {"disable_tma": True},
}
UNASKED = {"op": "copy", "prefer_instruction": None, "disable_tma": False}
TILES = "tiles of two or more rows, narrower than their tensor, with one dtype of whole bytes"


def sm_of(given):
    return next(sm for sm, target in TARGETS.items() if target == given["arch"])


def is_ordinary(given, observed):
    """Also false where the rest of the recorded kernel was refused, and not its copy."""
    refused_elsewhere = any(words in observed.get("error", "") for words in ("Layout", "warp partition"))
    whole_bytes = get_dtype(given["src_dtype"]).bits >= 8
    return whole_bytes and not (refused_elsewhere or given["pass_configs"] or RARE_OPTIONS & given.keys())


def requests_of(given):
    options = {key: given[key] for key in UNASKED}
    return [name for name, request in REQUESTS.items() if UNASKED | request == options]


def global_copy(given, observed):
    """The inputs of a copy between global and shared memory, or None if it is out of range."""
    if {given["src_scope"], given["dst_scope"]} != {"global", "shared"} or not is_ordinary(given, observed):
        return None
    (rows, columns), (height, width) = given["tile"], given["tensor"]
    if given["src_dtype"] != given["dst_dtype"] or not 1 < rows <= height or given["col_offset"] + columns >= width:
        return None
    return {
        "sm": sm_of(given),
        "is_load": given["src_scope"] == "global",
        "num_stages": given["stages"] or 0,
        "threads": given["threads"],
        "rows": rows,
        "columns": columns,
        "first_column": given["col_offset"],
        "row_stride": given["row_stride"],
        "element_bytes": get_dtype(given["src_dtype"]).bits // 8,
    }


def family(instruction):
    return "TMA" if instruction.startswith("Bulk") else instruction


def plain_case(given, observed):
    inputs = requests_of(given) == [None] and global_copy(given, observed)
    return inputs and (inputs, family(observed["instruction"]))


def request_case(given, observed):
    inputs = requests_of(given) not in ([], [None]) and global_copy(given, observed)
    return inputs and ({"asked": requests_of(given)[0], **inputs}, family(observed["instruction"]))


def width_case(given, observed):
    inputs = "cp_async_bytes" in observed and global_copy(given, observed)
    if not inputs:
        return None
    geometry = {key: value for key, value in inputs.items() if key not in ("sm", "is_load", "num_stages")}
    return geometry, observed["cp_async_bytes"] // inputs["element_bytes"]


def matrix_case(given, observed):
    if {given["src_scope"], given["dst_scope"]} != {"shared", "fragment"} or not is_ordinary(given, observed):
        return None
    inputs = {
        "sm": sm_of(given),
        "to_fragment": given["dst_scope"] == "fragment",
        "source_bytes": get_dtype(given["src_dtype"]).bits // 8,
        "destination_bytes": get_dtype(given["dst_dtype"]).bits // 8,
        "has_gemm": given["gemm"],
    }
    return requests_of(given) == [None] and (inputs, observed["instruction"])


def padding_rows():
    """The narrowest tensor, from each width on, for whose pipelined load the model gives TMA."""
    for case in grid(columns=range(50256, 50274), element_bytes=DTYPES)():
        load = {
            "tile": (64, 128),
            "dtype": DTYPES[case["element_bytes"]],
            "num_stages": 3,
            "target": get_target("H100"),
        }
        widths = range(case["columns"], case["columns"] + 32)
        yield (
            case,
            next(width for width in widths if lower_copy(**load, tensor=(4096, width)).instruction == "BulkLoad"),
        )


def lowered(rows, columns, first_column, row_stride, element_bytes, threads, sm, is_load, num_stages, asked=None):
    source, destination = ("global", "shared") if is_load else ("shared", "global")
    return lower_copy(
        tile=(rows, columns),
        src=source,
        dst=destination,
        dtype=DTYPES[element_bytes],
        tensor=(4 * rows, row_stride),
        col_offset=first_column,
        threads=threads,
        num_stages=num_stages,
        target=TARGETS[sm],
        **REQUESTS[asked],
    )


def package_instruction(**case):
    return family(lowered(**case).instruction)


def package_width(**case):
    return lowered(**case, sm=80, is_load=True, num_stages=2).cp_async_bytes // case["element_bytes"]


def oddness(inputs):
    """Loads of everyday tiles come first, so that a smallest miss shows one thing at a time."""
    is_everyday = inputs["rows"] >= 16 and inputs["columns"] in (16, 32, 64, 128) and inputs["element_bytes"] == 2
    return not inputs.get("is_load", True), not is_everyday, round(magnitude(inputs), 6)


GEOMETRY = {"threads": (128,), "rows": (4, 96), "columns": (20, 32), "first_column": (0, 2), "row_stride": (514, 528)}
PLACES = {"sm": (75, 89, 100), "is_load": (True, False), "num_stages": (0, 2)}
CASES = {
    "plain": Cases(
        f"a plain T.copy between global and shared memory; {TILES}.",
        from_corpus("copy", plain_case),
        package=package_instruction,
        more_inputs=grid(**PLACES, **GEOMETRY, element_bytes=DTYPES),
        size=oddness,
    ),
    "width": Cases(
        f"loads that get cp.async; {TILES}.",
        lambda: (row for kind in ("vector_width", "copy") for row in from_corpus(kind, width_case)()),
        package=package_width,
        more_inputs=grid(**GEOMETRY, element_bytes=(4,)),
        size=oddness,
    ),
    "requests": Cases(
        f"copies between global and shared memory that ask for one thing; {TILES}.",
        from_corpus("copy", request_case),
        package=package_instruction,
        more_inputs=grid(asked=REQUESTS, **PLACES, **GEOMETRY, element_bytes=(2,)),
        size=oddness,
    ),
    "padding": Cases("pipelined loads on an H100.", padding_rows, judge="the model"),
    "matrix": Cases("a plain T.copy between shared memory and a whole fragment.", from_corpus("copy", matrix_case)),
}


def column_sums(vocabulary):
    source = cuda_source("example:column_sums", "column_sums", "sm_90a", vocabulary=vocabulary)
    return shortened(source, {r"(cp_async_gs\w*<\d+>)\(.*": r"\1(&tile[...], &logits[...], ...);"})


def requested(request):
    return error_of(cuda_source("kernels/requested_load.py", "requested_load", "sm_90a", request=request))


EXCERPTS = {
    "select": Citation("`SelectCopyInstForLowering`", ANALYSIS, 716, "SelectCopyInstForLowering"),
    "classify": Citation("`ClassifyWarpSpecializedCopy`", ANALYSIS, 810, "ClassifyWarpSpecializedCopy"),
    "specialize": Citation(
        "`ProducerConsumerWarpSpecialized`",
        "src/cuda/transform/producer_consumer_ws.cc",
        2538,
        "Pass ProducerConsumerWarpSpecialized",
    ),
    "padding": Citation("`SelectMinPaddingVectorSize`", "src/op/parallel.cc", 80, "SelectMinPaddingVectorSize"),
    "fallback": Citation("falls back", "src/cuda/op/copy.cc", 886, "return lowered_loop"),
    "cp_async": Excerpt(column_sums(50260), keep=(r"for \(int i = 0;.*\n.*\n.*\n.*",)),
    "normal": Excerpt(column_sums(50257), keep=(r"for \(int i = 0;", r"condval = logits", r"= condval;\n.*\n.*")),
    "matrix": Citation("`LowerLDSM`", "src/cuda/op/copy.cc", 1131, "Copy::LowerLDSM"),
    "eight_bits": Citation("an 8-bit form", "src/cuda/op/copy.cc", 1207, "use_m16n8_stmatrix"),
    "no_tma": Excerpt(requested("T.tma_copy"), keep=(r"\A.*",), language="text"),
    "no_cp_async": Excerpt(requested("T.async_copy"), keep=(r"\A.*",), language="text"),
}
