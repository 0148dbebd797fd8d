import tilemodel as tm
from tests.book.cases import Cases, from_corpus, grid, magnitude
from tests.book.material import shortened
from tests.oracle.adapters.layouts import probes
from tests.oracle.excerpts import Citation, Excerpt, cuda_source, error_of

FILE = "kernels/varied/spreading.py"
INFERENCE = "src/transform/layout_inference/layout_inference.cc"
DTYPES = {4: "float32", 2: "float16"}
TILES = "tiles whose sides are powers of two"


def tile_of(given):
    args = given["args"]
    return {key: args[key] for key in ("rows", "columns", "threads")}


def loop_rows(answer_of):
    """One row for each element of `x` at which the compiler's layout was read."""

    def cases_of(given, observed):
        if (given["file"], given["function"]) != (FILE, "normalise") or observed["status"] != "ok":
            return []
        tile, layout = tile_of(given), observed["layout of x"]
        tile["element_bytes"] = tm.get_dtype(given["args"]["dtype"]).bits // 8
        elements = probes(tile["rows"] * tile["columns"])
        return [
            (dict(zip("ij", divmod(element, tile["columns"]), strict=True)) | tile, answer_of(first, register))
            for element, (first, _, _), register in zip(elements, layout["threads"], layout["offsets"], strict=True)
        ]

    return lambda: (row for rows in from_corpus("layouts", cases_of)() for row in rows)


def copies_case(given, observed):
    if (given["file"], given["function"]) == (FILE, "normalise") and observed["status"] == "ok":
        element_bytes = tm.get_dtype(given["args"]["dtype"]).bits // 8
        return tile_of(given) | {"element_bytes": element_bytes}, observed["layout of sums"]["threads"][0][2]
    return None


def registers_case(given, observed):
    case = copies_case(given, observed)
    return case and (case[0], observed["layout of sums"]["size"])


def partition(given, policy):
    rows, columns, threads = tile_of(given).values()
    return tm.lower_gemm(m=rows, n=columns, k=16, threads=threads, policy=policy, target="sm_80").warp_partition


def accumulator_rows():
    def cases_of(given, observed):
        if (given["file"], given["function"]) != (FILE, "two_products") or observed["status"] != "ok":
            return []
        rows, columns, _ = tile_of(given).values()
        tile = {"rows": rows, "columns": columns, "warps": partition(given, given["args"]["first"])}
        held = zip(probes(rows * columns), observed["layout of gate"]["threads"], strict=True)
        return [(dict(zip("ij", divmod(at, columns), strict=True)) | tile, first) for at, (first, _, _) in held]

    return (row for rows in from_corpus("layouts", cases_of)() for row in rows)


def conflict_case(given, observed):
    if (given["file"], given["function"]) != (FILE, "two_products"):
        return None
    rows, columns, _ = tile_of(given).values()
    gate, up = (partition(given, given["args"][key]) for key in ("first", "second"))
    assert observed["status"] == "ok" or "Layout infer conflict" in observed["error"]
    return {"rows": rows, "columns": columns, "gate_warps": gate, "up_warps": up}, observed["status"] != "ok"


def layouts_of(rows, columns, threads, element_bytes):
    settings = {"rows": rows, "columns": columns, "threads": threads, "dtype": DTYPES[element_bytes]}
    return tm.explain("example:normalise", settings=settings).kernel.layouts


def tile_first(inputs):
    """A tile that gives every thread a whole vector makes the plainest example."""
    elements = inputs["rows"] * inputs["columns"]
    return elements < 8 * inputs["threads"], elements < inputs["threads"], round(magnitude(inputs), 6)


MORE_TILES = {"rows": (4, 64), "columns": (8, 512), "threads": (32, 256), "element_bytes": DTYPES}
CASES = {
    "thread": Cases(
        f"elements of {TILES}.",
        loop_rows(lambda thread, register: thread),
        package=lambda i, j, **tile: layouts_of(**tile)[0].thread_of(i, j),
        more_inputs=grid(i=(3,), j=(7,), **MORE_TILES),
        size=tile_first,
    ),
    "register": Cases(f"elements of {TILES}.", loop_rows(lambda thread, register: register), size=tile_first),
    "copies": Cases(
        f"the row sums of {TILES}.",
        from_corpus("layouts", copies_case),
        package=lambda **tile: layouts_of(**tile)[1].replicas,
        more_inputs=grid(**MORE_TILES),
    ),
    "sum_registers": Cases(f"the row sums of {TILES}.", from_corpus("layouts", registers_case)),
    "accumulator": Cases("elements of accumulators under mma.", accumulator_rows),
    "conflict": Cases("two accumulators of one shape, used in one loop.", from_corpus("layouts", conflict_case)),
}


def normalise(**settings):
    return shortened(cuda_source("example:normalise", "normalise", "sm_90a", **settings))


EXCERPTS = {
    "plan": Citation("`ComputePlanCandidate`", "src/op/parallel.cc", 1000, "ComputePlanCandidate"),
    "deal": Citation("`PlanLoopPartition`", "src/transform/loop_partition.cc", 313, "PlanLoopPartition"),
    "strict": Citation("strict", INFERENCE, 608, "InferLevel::kStrict"),
    "common": Citation("common", INFERENCE, 617, "InferLevel::kCommon"),
    "free": Citation("free", INFERENCE, 1396, "InferInFreeMode"),
    "mma": Citation(
        "`make_mma_store_layout`", "tilelang/cuda/intrinsics/macro/mma_macro_generator.py", 814, "make_mma_store_layout"
    ),
    "load": Excerpt(normalise(), keep=(r"float x\[", r"float sums\[", r"for \(int i = 0;.*\n.*\n.*")),
    "reduce": Excerpt(normalise(), keep=(r"tl::AllReduce<",)),
    "conflict": Excerpt(
        error_of(cuda_source(FILE, "two_products", "sm_90a", rows=64, columns=64, second="FullRow")),
        keep=(r"\A.*", r"^ *loop Fragment.*", r"^ *fragment Fragment.*"),
        language="text",
    ),
    "no_layout": Excerpt(error_of(normalise(columns=96)), keep=(r"\A.*",), language="text"),
}
