"""Operations that lower to a call which nvcc refuses, or which does something else (src/tl_templates/cuda/)."""

from collections.abc import Iterator

from tilemodel.backends.cuda.accesses import is_whole_loop
from tilemodel.backends.cuda.accesses.partition import as_loop
from tilemodel.backends.cuda.accesses.widths import plan_loop
from tilemodel.backends.cuda.arguments import SCANS
from tilemodel.backends.cuda.loop_vectorize import flat_offset
from tilemodel.backends.cuda.lowered import LoweredKernel
from tilemodel.backends.cuda.soundness.divergence import differs_by_thread, thread_values
from tilemodel.core.reasons import Finding
from tilemodel.ir.analysis import bounds, known_divisor, subexpressions, variables
from tilemodel.ir.arithmetic import is_wide_data
from tilemodel.ir.buffers import GLOBAL, TMEM, Buffer, Pointer, Region
from tilemodel.ir.expressions import Expr, Index, Op, Var, affine_parts
from tilemodel.ir.statements import Atomic, Call, Copy, Fill, Let, Loop, Parallel, Reduce, Store, While, walk
from tilemodel.ir.tree import buffers_in
from tilemodel.models.copy import tma

_NVCC = "It lowers, but nvcc will refuse it"
_SCAN_THREADS = (32, 64, 128, 256, 512, 1024)

_HALVES = ("float16", "bfloat16")
_VECTOR_FLOATS = (*_HALVES, "float32")
_CONVERTING = ("cast", "add", "sub", "mul", "div", "min", "max", "if_then_else")
_ONLY_LONE_HALVES = ("pow", "tan", "sinh", "cosh")
# Code generation renames what is called after a keyword of C, and not after one that C++ adds.
_CPP_KEYWORDS = frozenset(
    """alignas alignof and_eq asm auto bitand bitor bool catch char8_t char16_t char32_t co_await co_return co_yield
    compl concept const const_cast consteval constexpr constinit decltype delete dynamic_cast explicit export false
    friend inline mutable namespace new noexcept not_eq nullptr operator or_eq private protected public
    reinterpret_cast requires signed sizeof static static_assert static_cast template this thread_local throw true
    typeid typename using virtual volatile wchar_t xor xor_eq""".split()  # noqa: SIM905
)
_NARROW_FLOATS = (*_HALVES, "float8_e4m3", "float8_e5m2")
_NARROW_INTEGERS = ("int8", "uint8", "int16", "uint16")
# The dtypes on which nvcc 13.0 refuses each of atomic.h's functions, as prefixes. "_prev" is with return_prev=True.
_REFUSED_ATOMICS = {
    "atomic_add": (*_NARROW_INTEGERS, "uint64", "float8"),
    "atomic_add_prev": ("int64", "float8"),
    **dict.fromkeys(("atomic_max", "atomic_max_prev", "atomic_min", "atomic_min_prev"), ("int64",)),
    **dict.fromkeys(("atomic_addx2", "atomic_addx4"), ("int", "uint", "float8", "float64")),
    "atomic_store": ("int64", *_HALVES),
    "atomic_or": ("int64", "float", "bfloat"),
}
_MENDED_ATOMICS: dict[str, tuple[str, ...]] = {
    "atomic_add_prev": ("float8",),
    **dict.fromkeys(("atomic_max", "atomic_max_prev", "atomic_min", "atomic_min_prev", "atomic_store"), ()),
}


def check_instructions(lowered: LoweredKernel) -> Iterator[Finding]:
    varying = thread_values(lowered, through_registers=True) if lowered.every(Atomic) else set()
    for statement, threads in lowered.threads.items():
        if type(statement) is Reduce and statement.kind in SCANS and len(threads) not in _SCAN_THREADS:
            message = f"{_NVCC}: T.{statement.kind} is not defined for {len(threads)} threads."
            yield Finding("error", "nvcc-refuses", message, "Make the threads a power of two.", statement.line)
        elif type(statement) is Reduce and statement.kind in ("max", "min"):
            result = statement.destination.buffer
            if result.dtype.startswith("float8_e4m3") and not lowered.version.has_finite_e4m3_identity:
                message = f"{_NVCC}: T.reduce_{statement.kind} starts at an infinity, and {result.dtype} has none."
                yield Finding("error", "nvcc-refuses", message, f"Make {result.name} float32.", statement.line)
        elif type(statement) is Atomic and statement not in lowered.transfers:
            yield from _check_atomic(f"atomic_{statement.kind}", statement.destination.buffer, statement.line, lowered)
            yield from _check_tile_atomic(statement, varying, lowered)
        elif type(statement) is Call and statement.name in _REFUSED_ATOMICS:
            yield from _check_element_atomic(statement, lowered)
        elif type(statement) is Call and statement.name == "loop_break":
            if statement not in walk(outer for outer in lowered.threads if type(outer) in (Loop, Parallel, While)):
                message = f"{_NVCC}: T.loop_break is in no loop."
                yield Finding("error", "nvcc-refuses", message, "Put what follows under an `if`.", statement.line)
        elif type(statement) is Store or type(statement) is Let:
            yield from _check_returning_atomics(statement.value, statement.line, lowered)
            yield from _check_narrow_floats(statement, lowered)
    for statement, transfer in lowered.transfers.items():
        if transfer.instruction.startswith("Bulk") and isinstance(statement, Copy | Atomic):
            yield from _check_tma_origin(statement, transfer.instruction)
    yield from _check_conversions(lowered)
    yield from _check_names(lowered)
    yield from check_tensor_memory(lowered)
    yield from _check_slices(lowered)
    yield from _check_suffix(lowered)


def _check_narrow_floats(statement: Store | Let, lowered: LoweredKernel) -> Iterator[Finding]:
    """CUDA's `__ldg` knows no 8-bit float, and common.h lacks some functions for the halves of a vector."""
    if not isinstance(statement.value, Expr) or all(load.buffer.bits > 16 for load in statement.value.accesses):
        return
    for call in (part for part in subexpressions(statement.value) if type(part) is Op):
        if call.name == "__ldg" and call.dtype.startswith("float8"):
            message = f"{_NVCC}: T.__ldg is not defined for {call.dtype}."
            yield Finding("error", "nvcc-refuses", message, "Load the element plainly.", statement.line)
        elif call.name in _ONLY_LONE_HALVES and call.dtype in _HALVES and int not in map(type, call.args):
            loop = next((loop for loop in lowered.every(Parallel) if statement in walk(loop.body)), None)
            width = plan_loop(loop, as_loop(loop), lowered, {}).width.elements if loop else 1
            if width > 1 and not lowered.config("tirx.disable_vectorize"):
                message = f"{_NVCC}: this loop is vectorised, and T.{call.name} takes no vector of {call.dtype}."
                yield Finding("error", "nvcc-refuses", message, "Cast its operands to float32.", statement.line)


def _check_conversions(lowered: LoweredKernel) -> Iterator[Finding]:
    """CUTLASS's narrow floats have no constructor for a 64-bit integer."""
    if {"int64", "uint64"}.isdisjoint([buffer.dtype for buffer in (*lowered.kernel.tensors, *lowered.kernel.buffers)]):
        return
    for statement in lowered.threads:
        steps = walk(as_loop(statement).body) if isinstance(statement, Copy | Fill) else [statement]
        stores = [(store.value, store.buffer.dtype) for store in steps if type(store) is Store]
        parts = subexpressions(*statement.values(), *(value for value, _ in stores))
        operands = [(arg, op.dtype) for op in parts if type(op) is Op and op.name in _CONVERTING for arg in op.args]
        narrow = (
            dtype for value, dtype in stores + operands if dtype.startswith(_NARROW_FLOATS) and is_wide_data(value)
        )
        if dtype := next(narrow, None):
            message = f"{_NVCC}: there is no conversion from a 64-bit integer to {dtype}."
            yield Finding("error", "nvcc-refuses", message, "Convert through float32.", statement.line)


def _check_names(lowered: LoweredKernel) -> Iterator[Finding]:
    """A name reaches the source if it is used, unless its loop is unrolled. In a vectorised loop it may not."""
    kernel = lowered.kernel
    for buffer in (*kernel.tensors, *kernel.buffers):
        if buffer.name in _CPP_KEYWORDS and any(buffer in side for side in buffers_in(kernel.body)):
            yield _keyword(buffer.name, buffer.line)
    for scalar in (scalar for scalar in kernel.scalars if scalar.name in _CPP_KEYWORDS):
        yield from [
            _keyword(scalar.name, each.line) for each in lowered.threads if scalar in variables(*each.values())
        ][:1]
    for each in lowered.threads:
        if (type(each) is Let or type(each) is Loop) and each.variable.name in _CPP_KEYWORDS:
            is_kept = each.value.accesses if isinstance(each, Let) else "pragma_unroll_explicit" not in each.options
            if is_kept and not is_whole_loop(each):
                is_sure = each not in walk(filter(is_whole_loop, lowered.threads))
                yield _keyword(each.variable.name, each.line, is_sure=is_sure)


def _keyword(name: str, line: int, *, is_sure: bool = True) -> Finding:
    message = f"{_NVCC if is_sure else _NVCC.replace('will', 'may')}: `{name}` is a keyword of C++."
    return Finding("error" if is_sure else "warning", "nvcc-refuses", message, "Rename it.", line)


def check_tensor_memory(lowered: LoweredKernel) -> Iterator[Finding]:
    for buffer in () if lowered.target.has_tmem else lowered.kernel.buffers:
        if buffer.scope == TMEM:
            message = f"{_NVCC}: {buffer.name} is in tensor memory, and {lowered.target} has none."
            yield Finding("error", "nvcc-refuses", message, "Use a fragment, or compile for sm_100a.", buffer.line)


def _check_slices(lowered: LoweredKernel) -> Iterator[Finding]:
    """A descriptor steps through a slice as if it began a strip of the swizzle (wgmma_macro_generator.py:189)."""
    for gemm, plan in lowered.gemms.items():
        for side in (gemm.a, gemm.b) if plan.uses_descriptors else ():
            layout, width = lowered.tiles.get(side.buffer.storage), known_divisor(side.extents[-1])
            strip = layout.swizzle_bytes * 8 // side.buffer.bits if layout else 0
            start = side.starts[-1]
            if strip and _is_sometimes_off(start, strip) and width > strip - known_divisor(start) % strip:
                message = (
                    f"{side.buffer.name} is stored in strips of {strip} columns, and this slice starts inside one. "
                    f"At the strip's end, {plan.selected} reads on into the next row instead of the next strip."
                )
                fix = f"Start the slice at a multiple of {strip}, or give it a tile of its own."
                yield Finding("error", "slice-misread", message, fix, gemm.line)


def _check_suffix(lowered: LoweredKernel) -> Iterator[Finding]:
    """TileLang hands nvcc the name as it is given (contrib/nvcc.py:63), and adds the suffix only when it asks the card.

    setmaxnreg alone is a warning: every pipelined kernel has it on sm_120, a name that mostly stands for the card.
    """
    name = lowered.target.name
    specific = [plan.selected for plan in lowered.gemms.values() if plan.uses_descriptors]
    if name[-1].isdigit() and lowered.target.has_tma and (specific or lowered.trades_registers):
        message = f"The kernel uses {specific[0] if specific else 'setmaxnreg'}, which plain {name} lacks."
        message += " nvcc compiles it to a trap." if "wgmma" in specific else " nvcc refuses it."
        fix = f"Compile for {name}a, which is what TileLang picks on that card."
        yield Finding("error" if specific else "warning", "target-suffix", message, fix, lowered.kernel.line)


def _check_atomic(function: str, buffer: Buffer, line: int, lowered: LoweredKernel) -> Iterator[Finding]:
    refused = _REFUSED_ATOMICS | (_MENDED_ATOMICS if lowered.version.keeps_atomic_types else {})
    if buffer.dtype.startswith(refused.get(function, ())):
        name = function.removesuffix("_prev")
        called = f"T.{name}" + " with return_prev=True" * (name != function)
        message = f"{_NVCC}: {called} is not defined for {buffer.dtype}."
        wide = "float32" if "float" in buffer.dtype and name != "atomic_or" else "int32"
        fix = "Call T.atomic_add on each element." if "addx" in name else f"Make {buffer.name} {wide}."
        yield Finding("error", "nvcc-refuses", message, fix, line)


def _check_returning_atomics(value: object, line: int, lowered: LoweredKernel) -> Iterator[Finding]:
    if isinstance(value, Expr) and Pointer in map(type, value.accesses):
        for call in subexpressions(value):
            if type(call) is Op and call.args and type(target := call.args[0]) is Pointer:
                yield from _check_atomic(f"{call.name}_prev", target.buffer, line, lowered)


def _check_element_atomic(call: Call, lowered: LoweredKernel) -> Iterator[Finding]:
    """The vector forms take their operands as floats whatever they are, and from sm_90 on the x4 form takes any sum."""
    buffers = [argument.buffer for argument in call.args if type(argument) is Pointer]
    if "addx" not in call.name or len(buffers) < 2:
        for buffer in buffers[:1]:
            yield from _check_atomic(call.name, buffer, call.line, lowered)
        return
    total, addend = buffers[:2]
    takes_any_sum = call.name == "atomic_addx4" and lowered.target.has_tma and not lowered.version.keeps_atomic_types
    if total.dtype not in _VECTOR_FLOATS and not takes_any_sum:
        yield from _check_atomic(call.name, total, call.line, lowered)
    elif total.dtype not in _VECTOR_FLOATS or addend.dtype not in (total.dtype, "float32"):
        taken_as = total.dtype if total.dtype in _HALVES else "float32"
        message = f"T.{call.name} takes the {addend.dtype} bits of {addend.name} and adds them as {taken_as}."
        yield Finding("error", "atomic-wrong-type", message, "Call T.atomic_add on each element.", call.line)


def _check_tile_atomic(atomic: Atomic, varying: set[Var | Buffer], lowered: LoweredKernel) -> Iterator[Finding]:
    """It becomes a parallel loop over the destination, so each element takes the value of just one thread."""
    source, name = atomic.source, atomic.destination.buffer.name
    values = source.starts if isinstance(source, Region) else (source,)
    if any(differs_by_thread(value, atomic, varying, lowered) for value in values):
        message = (
            f"Given all or a slice of {name}, T.atomic_{atomic.kind} updates each element once for the whole block. "
            "The value differs from thread to thread, and only one thread's is used."
        )
        yield Finding("error", "atomic-one-thread", message, f"Name one element, as in {name}[0].", atomic.line)


def _check_tma_origin(statement: Copy | Atomic, instruction: str) -> Iterator[Finding]:
    """The compiler checks a tensor's strides, and not where in a row the box starts."""
    is_store = statement.destination.buffer.scope == GLOBAL
    region = statement.destination if is_store else statement.source
    if not isinstance(region, Region) or instruction == "BulkLoadIm2Col":
        return
    tensor, is_flat = region.buffer, instruction.endswith("1D")
    start = flat_offset(tensor, region.starts) if is_flat else region.starts[-1]
    step = tma.ALIGNMENT_BITS // tensor.bits
    if _is_sometimes_off(start, step):
        is_sure = is_store or is_flat
        message = (
            f"TMA {'stores to' if is_store else 'loads from'} {tensor.name} at an element that is not on a 16-byte "
            f"boundary. The compiler does not check that, and the kernel {'will' if is_sure else 'may'} fault."
        )
        without = "pass disable_tma=True" if type(statement) is Copy else "drop use_tma=True"
        fix = f"Start at a multiple of {step} elements, or {without}."
        yield Finding("error" if is_sure else "warning", "tma-misaligned", message, fix, statement.line)


def _is_sometimes_off(start: Index, step: int) -> bool:
    """Whether `start` surely takes a value that `step` does not divide. Counters are known to take every value."""
    terms, constant = affine_parts(start)
    off = [term for term, factor in terms.items() if factor * known_divisor(term) % step]
    if not all(type(term) is Var and term.kind in ("block", "loop") for term in off):
        return False
    return any(bounds(term)[0] < bounds(term)[1] for term in off) if off else constant % step != 0
