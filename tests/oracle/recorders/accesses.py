"""How the threads' own loads and stores meet memory.

The lowered TIR is walked for block 0 with every loop on its first iteration. Each load or store of
global or shared memory is one request, by the first warp in which any thread makes it, and gives
[bytes a thread, cost]. In global memory the cost is the 32-byte sectors touched. In shared memory it
is the wavefronts: a warp is served 128 bytes' worth of threads at a time (32 at most), and each such
group takes as many passes as the most distinct 4-byte words that it wants from one bank.

TMA, cp.async, ldmatrix, stmatrix and atomics are calls, and are not counted. A buffer that is
anywhere indexed by a value from memory is left out. nvcc may still merge neighbouring accesses.
"""

import operator
from collections import Counter, defaultdict

import numpy as np
from tilelang import tvm

from tests.oracle.recorders import varied_kernels
from tests.oracle.recorders.kernel_files import refusal, traced

DTYPES = ["float16", "float16", "bfloat16", "float32", "float32", "int8", "float64"]
BLOCK = {"rows": [1, 4, 16, 32, 64], "columns": [8, 32, 64, 128, 256, 96], "threads": [32, 64, 128, 128, 256]}
SMALL = {"threads": [32, 64, 128, 128, 256, 384], "dtype": DTYPES[:5]}
FAMILIES = [
    *varied_kernels.FAMILIES,
    ("streams", "window", 24, BLOCK | {
        "source": DTYPES, "result": ["float16", "float32"], "length": [1536, 1536, 1000, 1001, 1002, 1540, "runtime"],
        "shift": [0, 0, 0, 1, 2, 8], "step": [1, 1, 2],
        "route": ["loop", "guarded", "masked", "fragment", "shared", "both"],
    }),
    ("streams", "turned", 14, BLOCK | {
        "rows": [16, 32, 64, 128], "columns": [16, 32, 64, 128], "dtype": DTYPES,
        "arrangement": [0, 1, 2, 4, 8, "swizzled", "swizzled", "xor", "columns"],
        "route": ["direct", "call", "fragment", "scatter", "gather"],
    }),
    ("streams", "combined", 16, BLOCK | {
        "dtype": DTYPES, "other_dtype": DTYPES, "body": ["product", "product", "call", "update", "triangle", "two"],
        "other": ["row", "column", "groups", "pairs", "interleaved", "halves", "rotated", "reversed", "gathered"],
    }),
    ("streams", "by_hand", 8, {
        "each": [1, 2, 4, 8, 16, 6], "threads": [32, 128], "dtype": DTYPES, "result": ["float16", "float32"],
        "order": ["blocked", "blocked", "striped"], "loop": ["serial", "unroll", "vectorized", "vectorized", "copy"],
        "staged": [False, True],
    }),
    ("streams", "row_walk", 8, BLOCK | {
        "rows": [32, 64, 128], "columns": [8, 32, 64, 128], "dtype": DTYPES[:5], "axis": [0, 1],
        "source": ["global", "shared", "copied"], "padding": [0, 0, 1, 4],
    }),
    ("operators", "rotary", 5, SMALL | {
        "heads": [1, 8, 12], "dim": [32, 64, 128], "style": ["selected", "halves", "pairs"],
    }),
    ("operators", "quantise", 5, SMALL | {
        "rows": [1, 8, 32], "group": [32, 128], "result": ["int8", "float8_e4m3fn"], "scales": ["rows", "columns"],
    }),
    ("operators", "activation", 5, SMALL | {
        "count": [100, 256, 1024, 3072], "length": [49152, 50000, 50001, "runtime"],
        "function": ["silu", "gelu", "relu", "leaky", "guarded"],
    }),
    ("operators", "stencil", 5, SMALL | {
        "rows": [1, 8, 16], "columns": [32, 128], "taps": [3, 5, 9], "staged": [False, True],
    }),
    ("operators", "permute", 5, SMALL | {
        "heads": [2, 6, 8], "dim": [2, 4, 24, 64], "rows": [4, 16], "order": ["source", "flat", "copies"],
    }),
    ("operators", "unpack", 5, SMALL | {
        "rows": [4, 32], "columns": [64, 256], "per_byte": [2, 4], "route": ["direct", "shared", "fragment"],
    }),
    ("operators", "gemv", 3, {
        "lanes": [32, 64], "outputs": [1, 2, 4], "each": [1, 4, 8, 16], "dtype": DTYPES[:5],
        "loop": ["serial", "vectorized"],
    }),
    ("operators", "column_sums", 5, SMALL | {
        "rows": [8, 32], "columns": [32, 128], "stages": [0, 2, 3], "length": [1024, 1000, 1001, 1002],
        "finish": ["copy", "atomic", "scan"],
    }),
]  # fmt: skip

BINARY = {
    "Add": operator.add, "Sub": operator.sub, "Mul": operator.mul, "FloorDiv": operator.floordiv,
    "FloorMod": operator.mod, "Div": operator.floordiv, "Mod": operator.mod, "Min": np.minimum, "Max": np.maximum,
    "LT": operator.lt, "LE": operator.le, "GT": operator.gt, "GE": operator.ge, "EQ": operator.eq,
    "NE": operator.ne, "And": np.logical_and, "Or": np.logical_or,
}  # fmt: skip
BITWISE = {
    "bitwise_xor": operator.xor, "bitwise_and": operator.and_, "bitwise_or": operator.or_,
    "shift_left": operator.lshift, "shift_right": operator.rshift,
}  # fmt: skip
ADDRESSES = {"address_of", "tvm_access_ptr", "access_ptr"}


def sample(rng):
    return varied_kernels.sample(rng, FAMILIES)


@tvm.instrument.pass_instrument
class BeforeMerge:
    """Keeps the module as it is while shared buffers still have their names."""

    def __init__(self, kept):
        self.kept = kept

    def run_before_pass(self, mod, info):
        if info.name == "tl.MergeSharedMemoryAllocations":
            self.kept.append(mod)


def sectors(addresses, width):
    return len({(address + byte) // 32 for address in addresses.values() for byte in (0, width - 1)})


def wavefronts(addresses, width):
    groups = defaultdict(set)
    for lane, address in addresses.items():
        groups[lane // min(32, 128 // width)].update(range(address // 4, (address + width - 1) // 4 + 1))
    return sum(max(Counter(word % 32 for word in words).values()) for words in groups.values())


class Walk:
    """Runs all of a block's threads at once. A value is an integer, an array by thread, or None if unknown."""

    def __init__(self, threads):
        self.values, self.thread = {}, np.arange(threads)
        self.requests = defaultdict(set)

    def access(self, node, kind, active):
        (index,) = node.indices
        start = self.value(index, active)
        scope = node.buffer.scope()
        if scope not in ("global", "shared", "shared.dyn") or not active.any():
            return
        key = f"{node.buffer.name} {kind}"
        if start is None:
            self.requests[key].add(None)
            return
        is_run = type(index).__name__ == "Ramp" and self.value(index.stride, active) == 1
        element = tvm.DataType(node.buffer.dtype).bits // 8
        width = element * (int(index.lanes) if is_run else 1)
        start, first = np.broadcast_to(start, active.shape), active.argmax() // 32 * 32
        addresses = {t - first: int(start[t]) * element for t in range(first, first + 32) if active[t]}
        self.requests[key].add((width, (sectors if scope == "global" else wavefronts)(addresses, width)))

    def branches(self, condition, active):
        holds = self.value(condition, active)
        if holds is None:
            return active, active
        return np.logical_and(active, holds), np.logical_and(active, np.logical_not(holds))

    def value(self, node, active):
        kind = type(node).__name__
        if kind == "IntImm":
            return int(node)
        if kind in ("Var", "SizeVar"):
            return self.values.get(node)
        if kind in BINARY:
            a, b = self.value(node.a, active), self.value(node.b, active)
            return None if a is None or b is None else BINARY[kind](a, b)
        if kind in ("Cast", "Broadcast", "Ramp"):  # of a vector, its first lane
            return self.value(node.base if kind == "Ramp" else node.value, active)
        if kind == "BufferLoad":
            self.access(node, "load", active)
        elif kind == "Select":
            for part in (node.condition, node.true_value, node.false_value):
                self.value(part, active)
        elif kind == "Shuffle":
            for part in node.vectors:
                self.value(part, active)
        elif kind == "Call":
            name = getattr(node.op, "name", "").rpartition(".")[2]
            if name == "if_then_else":
                for part, mask in zip(node.args[1:], self.branches(node.args[0], active), strict=True):
                    self.value(part, mask)
            elif name not in ADDRESSES:
                args = [self.value(arg, active) for arg in node.args]
                if name in BITWISE and all(arg is not None for arg in args):
                    return BITWISE[name](*args)
        return None

    def run(self, node, active):
        kind = type(node).__name__
        if kind == "SeqStmt":
            for part in node.seq:
                self.run(part, active)
        elif kind == "IfThenElse":
            for part, mask in zip((node.then_case, node.else_case), self.branches(node.condition, active), strict=True):
                if part is not None:
                    self.run(part, mask)
        elif kind == "BufferStore":
            self.value(node.value, active)
            self.access(node, "store", active)
        elif kind == "Evaluate":
            self.value(node.value, active)
        elif kind == "For":
            self.values[node.loop_var] = self.value(node.min, active)
        elif kind == "Bind":
            self.values[node.var] = self.value(node.value, active)
        elif kind == "AttrStmt" and node.attr_key == "thread_extent":
            self.values[node.node.var] = self.thread if node.node.thread_tag == "threadIdx.x" else 0
        if (body := getattr(node, "body", None)) is not None:
            self.run(body, active)


def observe(case):
    kept = []
    with traced(case) as lower:
        tvm.transform.PassContext.current().override_instruments([BeforeMerge(kept)])
        try:
            (lowered,) = lower().device_mod.functions.values()
        except Exception as error:  # the compiler refuses with many exception types
            return refusal(error)
    (kernel,) = (each for name, each in kept[-1].functions.items() if name.name_hint.endswith("_kernel"))
    walk = Walk(int(lowered.attrs["thread_extent"]["threadIdx.x"]))
    walk.run(kernel.body, walk.thread >= 0)
    return {key: sorted(map(list, found)) for key, found in sorted(walk.requests.items()) if None not in found}
