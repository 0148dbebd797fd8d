from tilemodel import lower_gemm

RENAMED = {"arch": "target", "a_dtype": "dtype", "tilelang": "tilelang_version"}
EXPLICIT = {"gemm": None, "wgmma_gemm": "wgmma", "tcgen05_gemm": "tcgen05"}


def arguments(case):
    named = {RENAMED.get(key, key): value for key, value in case.items() if key not in ("op", "pass_configs")}
    disable_wgmma = case["pass_configs"].get("tl.disable_wgmma", False)
    return named | {"explicit": EXPLICIT[case["op"]], "disable_wgmma": disable_wgmma}


def predict(case):
    gemm = lower_gemm(**arguments(case))
    return {
        "instruction": gemm.instruction,
        "warp_partition": gemm.warp_partition,
        "shape": (*gemm.shape[:2], None) if gemm.atom else gemm.shape,  # tcgen05's K is not in the generated code
        "issues": gemm.issues,
    }
