"""The kernels that show the compiler's own faults, taken from the file that the corpus records."""

from pathlib import Path

from tests.book.material import shortened
from tests.oracle.excerpts import Excerpt, cuda_source

FAULTS = Path(__file__).parents[2] / "oracle" / "kernels" / "faults.py"
MISCOMPILED = "kernels/chapters/miscompiled.py"
FUNCTIONS = ("dropped_mma", "unchecked_tma", "fp8_on_ampere", "causal_loop", "odd_row", "column_sums")

# For each kernel of MISCOMPILED: the target, and the generated lines that show the fault.
WRONG_LINES = {
    "one_tile": ("sm_90a", ("tma_load.K_desc", "tma_load.V_desc")),
    "prefetch": ("sm_80", (r"for \(int k(?:.*\n)+?  }",)),
    "paged": ("sm_90a", ("int row", r"if \(threadIdx.x < 128", "tma_load.X_desc", "} else {", "row = .Pages")),
    "scaled_queries": (
        "sm_90a",
        ("tma_load.Q_desc", "__syncthreads", r"\(q_local_cast \+ 0\) =", r"for \(int k_1.*\n.*\n.*wait"),
    ),
    "two_loops": (
        "sm_90a",
        (r"for \(int head", "} else {", r"for \(int i", "broadcast_var =", r"\(acc \+", r"for \(int k_1"),
    ),
    "reused_tile": ("sm_80", (r"void\* weights", r"void\* tile", r"cp_async_gs.*k \+ 1")),
    "half_doubled": ("sm_80", (r"float x\[(?:.*\n)+?  Y",)),
    "serial_store": ("sm_80", (r"x\[0\] = (?:.*\n)+?  }",)),
    "relu": ("sm_80", (r"^  Y\[",)),
    "shared_annotation": ("sm_80", (r"launch_bounds.*\n.*\n}",)),
}

LONG_ARGUMENTS = {r"\(\(\(half_t\*\)q\) \+ .*\);": "(q + ...);", r"make_float4\(.*": "make_float4(...);"}


def source_of(path, name):
    return Excerpt(path.read_text, keep=(rf"^@.*\ndef {name}\(.*(?:\n+ .*)+",), language="python")


EXCERPTS = {
    **{name: source_of(FAULTS, name) for name in FUNCTIONS},
    **{name: source_of(FAULTS.parents[1] / MISCOMPILED, name) for name in WRONG_LINES},
    **{
        f"{name}_cuda": Excerpt(shortened(cuda_source(MISCOMPILED, name, target), LONG_ARGUMENTS), keep=keep)
        for name, (target, keep) in WRONG_LINES.items()
    },
}
