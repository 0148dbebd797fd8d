"""Carver's hints for a problem, under the corpus's names."""

from tilemodel import carve, describe_device

MIB = 1024 * 1024
RENAMED = {"in_dtype": "dtype"}
# A field that a case leaves out has the default of carver's template.
TEMPLATE_DEFAULTS = {"matmul": {"accum_dtype": "float16", "out_dtype": "float16"}}
TEMPLATE_DEFAULTS["gemv"] = TEMPLATE_DEFAULTS["matmul"]
HINT_FIELDS = (
    *("block", "warp", "thread", "rstep", "reduce_thread", "step"),
    *("use_tc", "pipeline_stage", "use_async", "raster_panel", "vectorize"),
)


def arguments(case):
    gpu = case["device"]
    params = {RENAMED.get(key, key.lower()): value for key, value in case["params"].items()}
    device = describe_device(gpu["name"], compute_capability=gpu["arch"], sms=gpu["sms"], l2_mib=gpu["l2_bytes"] / MIB)
    given = {"op": case["op"], "policy": case["policy"], "device": device, "smem_cap": gpu["smem_cap"]}
    return TEMPLATE_DEFAULTS.get(case["op"], {}) | params | given


def predict(case):
    ranking = carve(**arguments(case), topk=case["topk"], tilelang_version=case.get("tilelang", "0.1.15"))
    return {
        "hints": [{name: getattr(hint, name) for name in HINT_FIELDS} for hint in ranking.hints],
        "crashes": any(finding.code == "carver-crashes" for finding in ranking.findings),
    }
