"""The `layout_map` that layout inference leaves on a kernel's blocks, read at a few elements of each buffer.

A shared tile gives the `size` of one version and the `offsets` (addresses), in elements. A fragment gives its `size` in
registers, the `offsets` (registers), and for each element the `threads` that hold it, as [first, last, how many].
"""

import re
from itertools import starmap
from math import prod
from operator import xor
from types import SimpleNamespace

from tilelang import tvm

from tests.oracle.adapters.layouts import probes
from tests.oracle.recorders import varied_kernels
from tests.oracle.recorders.kernel_files import ORACLE, refusal, traced

POLICIES = varied_kernels.POLICIES
SHARED = ("shared", "shared.dyn")
SIDES = [16, 32, 64, 64, 128]
FAMILIES = [
    *varied_kernels.FAMILIES,
    ("layouts", "product", 20, {
        "m": [64, 64, 128], "n": SIDES, "k": [*SIDES, 48], "threads": [128, 128, 256], "policy": POLICIES,
        "dtype": ["float16"] * 4 + ["int8", "float32", "float64"], "trans_a": [False, False, True],
        "trans_b": [False, True], "held": ["none", "none", "a", "b", "tmem"],
    }),
    ("layouts", "annotated", 14, {
        "rows": [8, 32, 64], "columns": [*SIDES, 96], "dtype": ["float16", "float16", "int8", "float32", "float64"],
        "layers": [1, 1, 2],
        "layout": [
            "mma", "mma_by_columns", "wgmma", "volta_a", "volta_b", "ldmatrix", "quarter", "padded", "transposed",
            "xor", "skewed", "fragment",
        ],
    }),
]  # fmt: skip


def sample(rng):
    case = varied_kernels.sample(rng, FAMILIES)
    if case["function"] == "product":
        case["target"] = rng.choice(["sm_70", "sm_75", "sm_80", "sm_90a", "sm_90a", "sm_120"])
        if case["args"]["held"] == "tmem":
            case["target"] = "sm_100a"
    return case


def blocks(module):
    found = []
    for func in module.functions.values():
        tvm.tirx.stmt_functor.post_order_visit(func.body, found.append)
    return [node for node in found if hasattr(node, "alloc_buffers")]


@tvm.instrument.pass_instrument
class Watcher:
    def __init__(self):
        self.declared, self.layouts = None, None

    def run_before_pass(self, module, info):
        if self.declared is None:  # before pipelining gives tiles an axis of versions
            self.declared = {buffer.name: buffer for block in blocks(module) for buffer in block.alloc_buffers}

    def run_after_pass(self, module, info):
        if info.name == "tl.LayoutInference":
            maps = [block.annotations.get("layout_map", {}) for block in blocks(module)]
            self.layouts = {buffer.name: layout for found in maps for buffer, layout in found.items()}


def function_of(expression, names):
    """The compiler prints an index as Python, and that runs far faster than its own simplifier."""
    return eval(f"lambda {', '.join(names)}, _rep=0: {expression}", {"T": SimpleNamespace(bitwise_xor=xor)})


def read(buffer, layout):
    elements = prod(map(int, buffer.shape))
    if layout is None:
        return {"size": elements, "offsets": probes(elements)}
    shape, box = [*map(int, layout.get_input_shape())], [*map(int, layout.get_output_shape())]
    names = [variable.name for variable in layout.get_forward_vars()][-len(shape) :]
    points = [[flat // prod(shape[axis + 1 :]) % side for axis, side in enumerate(shape)] for flat in probes(elements)]
    offset = sum(index * prod(box[axis + 1 :]) for axis, index in enumerate(layout.get_forward_index()))
    found = {
        "size": prod(box) * elements // prod(shape),
        "offsets": [*starmap(function_of(offset, names), points)],
    }
    if buffer.scope() == "local.fragment":
        thread, copies = function_of(layout.thread, names), range(int(layout.replicate_size))
        holders = [{thread(*point, copy) for copy in copies} for point in points]
        found["threads"] = [[min(threads), max(threads), len(threads)] for threads in holders]
    return found


def observe(case):
    watcher = Watcher()
    with traced(case) as lower:
        tvm.transform.PassContext.current().override_instruments([watcher])
        try:
            lower()
        except Exception as error:  # the compiler refuses with many exception types
            return refusal(error)
    words = re.findall(r"\w+", (ORACLE / case["file"]).read_text())  # the buffers of library macros are left out
    found = {"status": "ok"}
    for name, buffer in sorted(watcher.declared.items()):
        layout = watcher.layouts.get(name)
        if name in words and (buffer.scope() in SHARED or (buffer.scope() == "local.fragment" and layout is not None)):
            found[f"layout of {name}"] = read(buffer, layout)
    return found
