import tilemodel as tm
from tests.book.cases import Cases, from_corpus, grid, magnitude
from tests.book.material import shortened
from tests.oracle.excerpts import Citation, Excerpt, cuda_source

FILE = "example:transpose"
DTYPES = {4: "float32", 2: "float16", 1: "int8"}


def transposes(answer_of, **wanted):
    def case_of(given, observed):
        args = given["args"]
        if given["file"] != FILE or not wanted.items() <= args.items():
            return None
        inputs = {"side": args["side"], "pad": args["pad"], "element_bytes": tm.get_dtype(args["dtype"]).bits // 8}
        return answer_of(inputs, {key: pairs[0] for key, pairs in observed.items()})

    return from_corpus("accesses", case_of)


def without_pad(key):
    return lambda inputs, seen: ({"side": inputs["side"], "element_bytes": inputs["element_bytes"]}, seen[key][1])


def store_case(inputs, seen):
    """Only where the threads' vectors are as wide as the runs that they were dealt."""
    vector_bytes, wavefronts = seen["tile store"]
    is_whole = seen["X load"][1] == vector_bytes
    return (inputs | {"vector_bytes": vector_bytes}, wavefronts) if is_whole else None


def cost(buffer, side, element_bytes, **settings):
    settings |= {"side": side, "dtype": DTYPES[element_bytes], "threads": 64}
    accesses = tm.explain(FILE, settings=settings).kernel.accesses
    (load,) = (each for each in accesses if (each.buffer, each.kind) == (buffer, "load"))
    return load.sectors or load.wavefronts


def everyday_first(inputs):
    return inputs["side"] != 32, round(magnitude(inputs), 6)


CASES = {
    "direct": Cases(
        "the load of a transpose with no tile.",
        transposes(without_pad("X load"), staged=False),
        package=lambda **case: cost("X", staged=False, **case),
        more_inputs=grid(side=(64, 128), element_bytes=DTYPES),
        size=lambda inputs: (inputs["side"] != 32, -inputs["element_bytes"], inputs["side"]),
    ),
    "column": Cases(
        "the transposed read of a tile, padded or not.",
        transposes(lambda inputs, seen: (inputs, seen["tile load"][1]), staged=True, swizzle=False),
        package=lambda **case: cost("tile", **case),
        more_inputs=grid(side=(8, 32, 128), pad=(3, 6, 16), element_bytes=DTYPES),
        size=everyday_first,
    ),
    "swizzled": Cases("the transposed read of a swizzled tile.", transposes(without_pad("tile load"), swizzle=True)),
    "store": Cases(
        "stores of whole vectors into the tile.",
        transposes(store_case, staged=True, swizzle=False),
        size=everyday_first,
    ),
}


def transpose(**settings):
    """The source with each side of an assignment on a line of its own, and only the lane's term of a tensor's index."""
    source = cuda_source(FILE, "transpose", "sm_90a", **settings)
    lanes = {
        r"\b([XY])\[[^\]]*?(\(threadIdx.x & 31\)(?: \* \d+)?)[^\]]*\]": r"\1[... + \2]",
        r"\(X \+ .*\);": "(X + ...);",
    }
    return shortened(source, {r"(?m)^ +": "", **lanes, r"(?m)^(Y\[.*|\*\(float4.*) = ": r"\1 =\n    "})


EXCERPTS = {
    "direct": Excerpt(transpose(staged=False), keep=(r"Y\[.*\n.*",)),
    "staged": Excerpt(transpose(), keep=(r"\(float4\*\)\(.*tile.*\n.*", r"__syncthreads.*", r"Y\[.*\n.*")),
    "swizzled": Excerpt(transpose(swizzle=True), keep=(r"Y\[.*\n.*",)),
    "width": Citation("`GetVectorizeSize`", "src/transform/loop_vectorize.cc", 1168, "GetVectorizeSize"),
    "swizzle": Citation("its own swizzles", "src/layout/gemm_layouts.cc", 388, "xor8x8"),
}
