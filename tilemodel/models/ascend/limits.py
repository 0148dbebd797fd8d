"""What the compiler refuses for Ascend, and the overflows that it lets through."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from tilemodel.core.rules import Origin, Rule
from tilemodel.core.sizes import KIB
from tilemodel.hardware import Npu
from tilemodel.models.ascend.program import (
    FRACTAL_ROW_BITS,
    Allocation,
    Halving,
    MathCall,
    Operation,
    Product,
    Program,
    Transfer,
    Transposes,
    refilled_by,
)

# T.gemm on L1 operands keeps two slices of each in L0, so a slice gets half (tilelang/ascend/op/gemm/gemm_mad.py:206).
SLICE_BYTES = 32 * KIB
LONGEST_SLICED_SIDE = SLICE_BYTES * 8 // FRACTAL_ROW_BITS


class StorageUse(NamedTuple):
    storage: str
    buffers: list[Allocation]
    capacity_bytes: int

    @property
    def least_bytes(self) -> int:
        return sum(buffer.size_bytes * (buffer.pinned_versions or 1) for buffer in self.buffers)

    @property
    def line(self) -> int | None:
        return max(self.buffers, key=lambda buffer: buffer.size_bytes).line


Subject = Operation | StorageUse | Product

_GEMM = Origin("AscendLowerTileOp", "tilelang/ascend/op/gemm/gemm_mad.py")
HALVES: Rule[Halving] = Rule(
    "T.dual_copy can halve the tile",
    lambda copy: sum(2 * part == side for part, side in zip(copy.half[::-1], copy.whole[::-1], strict=False)) == 1,
    Origin("T.dual_copy", "tilelang/ascend/language/copy_op.py", 132),
    code="ascend-dual-copy",
    message="Cannot infer dual_copy split direction",
)
KEEPS_DTYPE: Rule[Transfer] = Rule(
    "T.{0.kind} at line {0.line} keeps the dtype",
    lambda copy: copy.source_dtype == copy.destination_dtype,
    Origin("VFChecker", "tilelang/ascend/analysis/vf_checker.py", 100),
    code="ascend-copy-cast",
)
HAS_INTRINSIC: Rule[MathCall] = Rule(
    "T.{0.name} exists for {0.dtype}",
    lambda call: call.dtype in ("float16", "float32"),
    Origin("LowerIntrin", "src/ascend/codegen/intrin_rule_ascend.cc", 23),
    code="ascend-intrinsic",
    message="Unresolved call",
)
IS_NT: Rule[Transposes] = Rule(
    "A is stored M by K, and B is stored N by K",
    lambda transposes: transposes.b and not transposes.a,
    _GEMM.at(162),
    code="ascend-transpose",
    message="Ascend L1 GEMM currently only supports trans_A=False, trans_B=True (NT).",
)
FITS: Rule[StorageUse] = Rule(
    "one version of each {0.storage} buffer fits",
    lambda use: use.least_bytes <= use.capacity_bytes,
    Origin("AutoSchedule", "src/ascend/transform/auto_schedule.cc", 885),
    code="ascend-capacity",
    message="Z3 loop scheduling failed",
)
SLICE_FITS: Rule[Product] = Rule(
    f"M and N are at most {LONGEST_SLICED_SIDE}",
    lambda gemm: max(gemm.m, gemm.n) <= LONGEST_SLICED_SIDE,
    _GEMM.at(218),
    code="ascend-sub-k",
    message="Cannot fit any sub-K tile in L0",
)
SLICE_DIVIDES: Rule[Product] = Rule(
    "K is a multiple of {0.fractal_k}",
    lambda gemm: gemm.k % gemm.fractal_k == 0,
    _GEMM.at(221),
    code="ascend-sub-k",
    message="is not divisible by any valid TILE_K_SUB",  # or, if K is less than one fractal, the message above
)
HAS_TEMPLATE: Rule[Product] = Rule(
    "T.gemm takes {0.dtype} from L1",
    lambda gemm: gemm.dtype.name != "float8_e5m2",
    _GEMM.at(273),
    code="ascend-dtype",
    message="Unsupported dtype for Ascend GEMM",
)
_RULE_FOR: dict[type, Rule[Any]] = {Halving: HALVES, Transfer: KEEPS_DTYPE, MathCall: HAS_INTRINSIC, Transposes: IS_NT}


def conditions(program: Program, capacities_bytes: Mapping[str, int]) -> Iterator[tuple[Rule[Any], Subject]]:
    """Each rule that the compiler tests, in its order, with what it is tested on."""
    yield from ((_RULE_FOR[type(operation)], operation) for task in program.tasks for operation in task.operations)
    for storage, buffers in _checked_storages(program):
        yield FITS, StorageUse(storage, buffers, capacities_bytes[storage])
    if program.product and program.product.reads_l1:
        yield from ((rule, program.product) for rule in (SLICE_FITS, SLICE_DIVIDES, HAS_TEMPLATE))


def _checked_storages(program: Program) -> Iterator[tuple[str, list[Allocation]]]:
    """The compiler checks a storage only for a loop that could multi-buffer something in it."""
    inner = refilled_by(program.loop)
    loops = [(program.loop, inner)]
    if program.persistent:
        loops.append((program.tasks, refilled_by(program.tasks) - inner))
    for body, refilled in loops:
        buffers = program.buffers_of(body)
        for storage in dict.fromkeys(b.storage for b in buffers if b.name in refilled and not b.pinned_versions):
            yield storage, [buffer for buffer in buffers if buffer.storage == storage]


def storage_uses(allocations: Sequence[Allocation], capacities_bytes: Mapping[str, int]) -> Iterator[StorageUse]:
    for storage, capacity_bytes in capacities_bytes.items():
        if buffers := [buffer for buffer in allocations if buffer.storage == storage]:
            yield StorageUse(storage, buffers, capacity_bytes)


def overflows(program: Program, capacities_bytes: Mapping[str, int]) -> Iterator[StorageUse]:
    """Each storage that the kernel overfills, whether or not the compiler checks it."""
    return (use for use in storage_uses(program.allocations, capacities_bytes) if not FITS.holds(use))


def capacities_of(npu: Npu, has_simt: bool) -> dict[str, int]:
    """Bytes by storage. Any T.SimtVF takes part of the UB for its threads' state."""
    capacities = npu.capacity_bytes
    if (beside_simt := capacities.pop("UB_SIMT", None)) and has_simt:
        capacities["UB"] = beside_simt
    return capacities


def capacities_for(program: Program, npu: Npu) -> dict[str, int]:
    return capacities_of(npu, any(task.cost.pipe == "Vector" for task in program.tasks))


def slice_depth(product: Product) -> int | None:
    """The K of the slices in which T.gemm takes L1 operands through L0, or None if no depth will do."""
    group = product.fractal_k
    deepest = min(product.k, SLICE_BYTES * 8 // (max(product.m, product.n) * product.dtype.bits))
    return next((depth for depth in range(deepest // group * group, 0, -group) if product.k % depth == 0), None)
