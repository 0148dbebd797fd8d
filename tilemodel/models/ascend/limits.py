"""What the compiler refuses for Ascend, and the overflows that it lets through."""

from collections.abc import Iterable, Iterator, Mapping

from tilemodel.core.reasons import Check, Finding
from tilemodel.core.sizes import KIB, format_bytes, round_up
from tilemodel.hardware import DType, Npu
from tilemodel.models.ascend.costs import FRACTAL_ROW_BITS
from tilemodel.models.ascend.program import Allocation, Product, Program, Verdict, refilled_by

# T.gemm on L1 operands keeps two slices of each in L0, so a slice gets half (ascend/op/gemm/gemm_mad.py:206).
SLICE_BYTES = 32 * KIB
LONGEST_SLICED_SIDE = SLICE_BYTES * 8 // FRACTAL_ROW_BITS
_REFUSED_IN_L1 = ("float8_e5m2",)
_INTRINSIC_DTYPES = ("float16", "float32")

_WHAT_SHRINKS = {
    "L1": "block_K, or else block_M or block_N",
    "L0A": "block_K or block_M (or hand T.gemm the L1 tiles, which it slices itself)",
    "L0B": "block_K or block_N (or hand T.gemm the L1 tiles, which it slices itself)",
    "L0C": "block_M or block_N",
    "UB": "the tile",
}


def verdict(check: Check, code: str, message: str, fix: str, line: int | None) -> Verdict:
    return check, None if check.holds else Finding("error", code, message, fix, line)


def halving_verdict(rows: int, line: int | None = None) -> Verdict:
    """`T.dual_copy` gives each vector core half of the accumulator's rows."""
    check = Check("T.dual_copy can halve the tile", rows % 2 == 0, "ascend/language/copy_op.py:132")
    message = f"T.dual_copy cannot share {rows:,} rows equally between two vector cores."
    fix = f"Make block_M even, such as {rows + 1}, or copy the accumulator straight to global memory."
    return verdict(check, "ascend-dual-copy", message, fix, line)


def intrinsic_verdict(name: str, dtype: DType, line: int | None = None) -> Verdict:
    """Code generation has mathematical functions for IEEE floats only."""
    check = Check(f"T.{name} exists for {dtype}", dtype.name in _INTRINSIC_DTYPES, "intrin_rule_ascend.cc:23")
    message = f"Code generation has no T.{name} for {dtype}, and stops at an unresolved call."
    return verdict(check, "ascend-intrinsic", message, "Cast the argument to float32.", line)


def capacities_for(program: Program, npu: Npu) -> dict[str, int]:
    """Bytes by storage. Any T.SimtVF takes part of the UB for its threads' state."""
    capacities = npu.capacity_bytes
    beside_simt = capacities.pop("UB_SIMT")
    if any(task.cost.pipe == "Vector" for task in (*program.loop, *program.epilogue)):
        capacities["UB"] = beside_simt
    return capacities


def slice_depth(product: Product) -> int | None:
    """The K of the slices in which T.gemm takes L1 operands through L0, or None if no depth will do."""
    group = FRACTAL_ROW_BITS // product.dtype.bits
    deepest = min(product.k, SLICE_BYTES * 8 // (max(product.m, product.n) * product.dtype.bits))
    return next((depth for depth in range(deepest // group * group, 0, -group) if product.k % depth == 0), None)


def _least_bytes(buffers: Iterable[Allocation]) -> int:
    return sum(buffer.size_bytes * (buffer.pinned_versions or 1) for buffer in buffers)


def _excess(storage: str, buffers: list[Allocation], capacity_bytes: int) -> tuple[str, str, int | None]:
    """The message, the fix and the line for buffers that do not fit."""
    needed = _least_bytes(buffers)
    names = " and ".join(buffer.name for buffer in buffers)
    message = (
        f"{storage} holds {format_bytes(capacity_bytes)}, and must take at least {format_bytes(needed)} for {names}."
    )
    fix = f"Save {format_bytes(needed - capacity_bytes)} by shrinking {_WHAT_SHRINKS[storage]}."
    return message, fix, max(buffers, key=lambda buffer: buffer.size_bytes).line


def _checked_storages(program: Program) -> Iterator[tuple[str, list[Allocation]]]:
    """The compiler checks a storage only for a loop that could multi-buffer something in it."""
    inner = refilled_by(program.loop)
    loops = [(program.loop, inner)]
    if program.persistent:
        tasks = (*program.loop, *program.epilogue)
        loops.append((tasks, refilled_by(tasks) - inner))
    for body, refilled in loops:
        buffers = program.buffers_of(body)
        for storage in dict.fromkeys(b.storage for b in buffers if b.name in refilled and not b.pinned_versions):
            yield storage, [buffer for buffer in buffers if buffer.storage == storage]


def _capacity_verdicts(program: Program, capacities_bytes: Mapping[str, int]) -> Iterator[Verdict]:
    for storage, buffers in _checked_storages(program):
        capacity_bytes = capacities_bytes[storage]
        fits = _least_bytes(buffers) <= capacity_bytes
        check = Check(f"one version of each {storage} buffer fits", fits, "auto_schedule.cc:869")
        refusal = None if fits else Finding("error", "ascend-capacity", *_excess(storage, buffers, capacity_bytes))
        yield check, refusal


def _slicing_verdicts(product: Product) -> Iterator[Verdict]:
    m, n, k, dtype, _, line = product
    group = FRACTAL_ROW_BITS // dtype.bits
    unsliceable = f"T.gemm takes L1 operands through L0 in slices of K, each a multiple of {group} deep in {dtype}"
    rules = (
        (
            Check(f"M and N are at most {LONGEST_SLICED_SIDE}", max(m, n) <= LONGEST_SLICED_SIDE, "gemm_mad.py:218"),
            "ascend-sub-k",
            f"{unsliceable}, and with {max(m, n):,} rows none fits in {format_bytes(SLICE_BYTES)}.",
            f"Keep block_M and block_N at {LONGEST_SLICED_SIDE} or less.",
        ),
        (
            Check(f"K is a multiple of {group}", k % group == 0, "gemm_mad.py:221"),
            "ascend-sub-k",
            f"{unsliceable}, and none divides {k:,}.",
            f"Make block_K a multiple of {group}, such as {round_up(k, group)}.",
        ),
        (
            Check(f"T.gemm takes {dtype} from L1", dtype.name not in _REFUSED_IN_L1, "gemm_mad.py:273"),
            "ascend-dtype",
            f"T.gemm has no template for {dtype} operands in L1.",
            "Use float8_e4m3fn, or copy the operands to L0A and L0B yourself.",
        ),
    )
    return (verdict(*rule, line) for rule in rules)


def judge(program: Program, capacities_bytes: Mapping[str, int]) -> tuple[tuple[Check, ...], Finding | None]:
    """The conditions that the compiler tests, in order, as far as the first that fails, and its refusal."""
    verdicts = [*program.verdicts, *_capacity_verdicts(program, capacities_bytes)]
    if program.product and program.product.reads_l1:
        verdicts += _slicing_verdicts(program.product)
    checks = []
    for check, refusal in verdicts:
        checks.append(check)
        if refusal:
            return tuple(checks), refusal
    return tuple(checks), None


def unchecked_overflows(program: Program, capacities_bytes: Mapping[str, int]) -> Iterator[Finding]:
    """For a kernel that lowers: each storage that it overfills all the same."""
    for storage, capacity in capacities_bytes.items():
        buffers = [buffer for buffer in program.allocations if buffer.storage == storage]
        if _least_bytes(buffers) > capacity:
            message, fix, line = _excess(storage, buffers, capacity)
            unchecked = "The compiler does not notice: it checks only storages in which a loop chooses versions."
            yield Finding("warning", f"{storage.lower()}-overflow", f"{message} {unchecked}", fix, line)
