"""Whole kernels of many shapes, from tests/oracle/kernels/varied. A choice that is repeated is drawn more often."""

from tests.oracle.recorders.kernel_files import observe

__all__ = ["observe", "sample"]

TARGETS = ["sm_90a"] * 11 + ["sm_100a"] * 2 + ["sm_120"] * 4 + ["sm_80", "sm_89"]
EITHER = [False, True]
POLICIES = ["square", "rows", "rows", "columns"]
CONFIGS = ["default"] * 7 + ["unspecialised"] * 3 + ["no_tma", "no_wgmma", "aggressive", "no_reuse"]
ELEMENTS = ["float16", "bfloat16", "float32"]
PIPELINE = {"stages": [0, 1, 2, 2, 2, 3], "threads": [128, 128, 256], "config": CONFIGS}
TILE = {"block_m": [64, 64, 128, 128, 32], "block_n": [64, 64, 128, 32]}
HALF = {"dtype": ["float16", "bfloat16"]}
DEPTH = {"block_k": [32, 64]}
ROWS = {
    "rows": [1, 1, 2, 4, 4, 8, 16, 32, 64],
    "columns": [32, 64, 128, 128, 256, 256, 512, 1024, 96, 384],
    "threads": [32, 64, 128, 128, 128, 256, 256],
}

# (file, function, share of the draws, choices for each argument)
FAMILIES = [
    ("products", "routed_gemm", 9, TILE | DEPTH | PIPELINE | HALF | {
        "policy": ["square", *POLICIES],
        "sizes": ["even"] * 4 + ["ragged", "runtime_m", "runtime_mk"],
        "trans_b": EITHER,
        "route": ["copy"] * 4 + ["elements", "gathered", "computed", "direct", "converted", "updated", "registers"],
        "guard": ["none"] * 4 + ["loaded", "block"],
        "trips": ["all"] * 5 + ["block", "loaded", "two"],
        "epilogue": ["direct", "staged", "early_bias", "late_bias", "norms", "atomic", "staged_atomic"],
    }),
    ("products", "gated_gemm", 2, TILE | DEPTH | PIPELINE | HALF | {
        "loops": ["one", "one_reloading", "two", "two_sharing"], "staged": EITHER,
    }),
    ("products", "nested_gemm", 2, TILE | DEPTH | PIPELINE | HALF | {
        "outer": ["persistent", "guarded", "serial"], "staged": EITHER,
    }),
    ("products", "dequantised_gemm", 1, TILE | DEPTH | PIPELINE | {"through": ["shared", "registers", "both"]}),
    ("products", "scaled_gemm", 1, TILE | PIPELINE | {
        "narrow_dtype": ["int8", "float8_e4m3fn"], "scales_by": ["fragment", "copy", "loop"],
        "M": [1024], "N": [2048], "K": [1024],
    }),
    ("chains", "chained_gemm", 4, TILE | PIPELINE | HALF | {
        "width": [64, 128], "policy": POLICIES, "second_policy": POLICIES,
        "link": ["registers", "registers", "shared", "transposed"], "summed": ["none", "rows", "columns"],
    }),
    ("chains", "attention", 4, TILE | PIPELINE | HALF | {
        "width": [64, 64, 128], "policy": ["rows", *POLICIES],
        "keys": ["all", "all", "causal", "window", "runtime", "listed", "masked"],
        "queries": ["shared", "shared", "registers"], "weights": ["registers", "registers", "shared"],
        "values": ["late", "late", "early", "keys"], "staged": ["no", "own", "over_q"],
    }),
    ("chains", "linear_attention", 1, PIPELINE | HALF | {
        "width": [64, 128], "gated": ["no", "loaded", "summed"], "staged": EITHER,
    }),
    ("reductions", "normalise", 3, ROWS | {
        "element_dtype": ELEMENTS, "kind": ["softmax", "layer", "rms"], "staged": EITHER,
    }),
    ("reductions", "reduce_tile", 4, ROWS | {
        "element_dtype": ELEMENTS, "dim": [0, 1, 1], "source": ["copy", "shared", "transposed", "masked"],
        "destination": ["fragment", "fragment", "shared", "scalars"],
    }),
    ("reductions", "streamed_sum", 3, PIPELINE | ROWS | {
        "element_dtype": ELEMENTS, "method": ["reducer", "at_end", "each_tile"], "staged": EITHER,
    }),
    ("reductions", "quantise_groups", 2, {
        "rows": [1, 4, 8, 32], "groups": [1, 2, 4], "group_size": [32, 128, 256], "threads": [64, 128, 256],
        "element_dtype": ELEMENTS, "reshaped": EITHER,
    }),
    ("reductions", "top_scores", 1, ROWS | {"picks": [2, 4]}),
    ("indexing", "reindexed", 3, ROWS | {
        "element_dtype": ELEMENTS,
        "access": [
            "transposed", "half", "even", "pairs", "reversed", "flat", "serial_columns", "serial_rows", "biased",
            "constant", "scaled",
        ],
    }),
    ("indexing", "reduce_twice", 2, ROWS | {"element_dtype": ELEMENTS, "second": ["whole", "columns", "squares"]}),
    ("moves", "transpose", 1, TILE | {
        "threads": [64, 128, 256], "element_dtype": ELEMENTS, "padding": [0, 1, 8], "twice": EITHER,
    }),
    ("moves", "streamed_add", 3, PIPELINE | {
        "block_m": [1, 8, 32, 64], "block_n": [32, 64, 256], "element_dtype": ELEMENTS,
        "sizes": ["even", "even", "ragged", "runtime_m", "runtime_mk"],
        "result": ["in_place", "shared", "fragment", "scanned"],
    }),
]  # fmt: skip


def sample(rng, families=FAMILIES):
    ((file, function, _, choices),) = rng.choices(families, [share for _, _, share, _ in families])
    args = {name: rng.choice(values) for name, values in choices.items()}
    return {"file": f"kernels/varied/{file}.py", "function": function, "args": args, "target": rng.choice(TARGETS)}
