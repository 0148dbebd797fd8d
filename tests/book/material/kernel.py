from tests.book.cases import Cases, from_corpus, grid
from tests.book.material.copy import sm_of
from tests.book.material.footprint import attention_inputs, is_ordinary
from tests.oracle.excerpts import Citation, Excerpt, cuda_source, error_of
from tilemodel.explorers.kernel import lower_attention

ERRORS = {"Layout infer conflict": "conflict", "Downcast from": "crash"}
PORTING_TARGETS = {"sm_89": 89, "sm_120a": 120}
SCOPE = "attention for sm_80 and later, with no pass configs"


def outcome(observed):
    if observed["status"] == "ok":
        return observed["dynamic_shared_bytes"]
    return next(word for message, word in ERRORS.items() if message in observed["error"])


def plain_case(given, observed):
    if given["family"] != "attention" or not is_ordinary(given):
        return None
    inputs = attention_inputs(given) | {"threads": given["threads"], "sm": sm_of(given), "causal": False}
    return inputs, outcome(observed)


def causal_case(given, observed):
    args = given["args"]
    inputs = attention_inputs(args | {"head_dim": 128}) | {"threads": args["threads"]}
    return inputs | {"sm": PORTING_TARGETS[given["target"]], "causal": True}, outcome(observed)


def every_row():
    return [*from_corpus("smem", plain_case)(), *from_corpus("porting", causal_case)()]


def rows_without_crash():
    for inputs, answer in every_row():
        if answer != "crash":
            yield {key: value for key, value in inputs.items() if key not in ("sm", "causal")}, answer


def launch_case(given, observed):
    if given["family"] != "attention" or not is_ordinary(given) or observed["status"] != "ok":
        return None
    inputs = {"sm": sm_of(given), "num_stages": given["stages"], "threads": given["threads"]}
    return inputs, (observed["launch_threads"], observed["static_barriers"])


def package_outcome(**settings):
    report = lower_attention("RTX 4090", causal=False, **settings)
    if any(finding.code == "layout-conflict" for finding in report.findings):
        return "conflict"
    return report.dynamic_shared_bytes


CASES = {
    "attention": Cases(
        f"{SCOPE}, apart from the crash described below.",
        rows_without_crash,
        package=package_outcome,
        more_inputs=grid(
            block_M=(32, 96, 128), block_N=(64,), dim=(64, 256), num_stages=(0, 3), threads=(64, 128, 512)
        ),
    ),
    "launch": Cases(f"{SCOPE}.", from_corpus("smem", launch_case)),
    "crash": Cases(f"{SCOPE}, causal or not, on TileLang 0.1.15.", every_row),
}


def attention(target, **settings):
    return cuda_source("example:attention", "attention", target, **settings)


EXCERPTS = {
    "inference": Citation(
        "`LayoutInference`", "src/transform/layout_inference/layout_inference.cc", 1647, "Pass LayoutInference"
    ),
    "check": Citation("checks it", "src/op/parallel.cc", 903, "Layout infer conflict between"),
    "conflict": Excerpt(error_of(attention("sm_89", block_M=64, block_N=64)), language="text"),
    "fragments": Excerpt(attention("sm_89", num_stages=1), keep=(r"float acc\[", r"float scores\[")),
    "handover": Citation(
        "`AnnotateWarpGroupRegAlloc`",
        "src/cuda/transform/annotate_warp_group_reg_alloc.cc",
        374,
        "Pass AnnotateWarpGroupRegAlloc",
    ),
    "registers": Excerpt(attention("sm_90a"), keep=("warpgroup_reg_dealloc", "warpgroup_reg_alloc")),
    "pipeline": Citation(
        "`InjectSoftwarePipeline`", "src/transform/inject_pipeline.cc", 4033, "Pass InjectSoftwarePipeline"
    ),
    "wait": Citation("code generation", "src/cuda/codegen/codegen_cuda.cc", 2695, "Downcast<IntImm>"),
    "waits": Excerpt(attention("sm_89", block_N=64, causal=False), keep=(r"for \(int k = 0", *["cp_async_wait"] * 6)),
    "crash": Excerpt(error_of(attention("sm_89", block_N=64)), language="text"),
}
