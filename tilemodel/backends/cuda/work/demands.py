"""What one statement asks of the GPU, each time that a block runs it."""

from collections.abc import Iterable
from math import log2, prod

from tilemodel.backends.cuda.accesses import Request, requests_of
from tilemodel.backends.cuda.accesses.sites import is_memory
from tilemodel.backends.cuda.copies import load_vectors
from tilemodel.backends.cuda.lowered import LoweredKernel
from tilemodel.backends.cuda.work.trips import Sampler, leaves
from tilemodel.hardware.targets import VECTOR_BYTES, WARP_THREADS
from tilemodel.ir.analysis import variables
from tilemodel.ir.buffers import GLOBAL, Region
from tilemodel.ir.expressions import Affine, Op, Var, affine_parts
from tilemodel.ir.layout import Layout
from tilemodel.ir.statements import Atomic, Copy, Fill, Gemm, Loop, Parallel, Reduce, Statement
from tilemodel.ir.tree import Node, is_vectorized
from tilemodel.models.accesses.rules import SECTOR_BYTES, WAVEFRONT_BYTES
from tilemodel.models.speed.work import Demand, Peaks, arithmetic, gemm_demand, requests_per_row, total

# These go through the special-function unit. So does a division, for its reciprocal.
_SPECIAL = frozenset(
    "exp exp2 exp10 log log2 log10 log1p sqrt rsqrt sigmoid erf sin cos tan tanh pow div fast_rcp "  # noqa: SIM905
    "__exp __exp10 __log __log2 __log10 __sin __cos __tan ieee_frcp ieee_fsqrt ieee_frsqrt ieee_fdiv".split()
)
_OPERATIONS_PER_SHUFFLE = 5  # it issues at a quarter of the rate of an addition, and one follows it


class DemandCounter:
    """Counts the demands of one lowered kernel's statements."""

    def __init__(self, lowered: LoweredKernel, peaks: Peaks, sampler: Sampler) -> None:
        self._lowered, self._peaks, self._sampler = lowered, peaks, sampler

    def demand(self, node: Node) -> Demand:
        """Of a whole parallel loop or tile operation; of any other statement, that of its first line."""
        statement = node.statement
        if type(statement) is Gemm:
            return gemm_demand(self._lowered.gemms[statement], self._peaks)
        if type(statement) is Reduce:
            return self._reduction(statement)
        if isinstance(statement, Copy | Atomic) and (tile := self._tile_transfer(statement)):
            return tile
        operations, special = self._arithmetic(statement)
        is_in_memory = any(is_memory(region.buffer) for region in node.reads + node.writes)
        requests = requests_of(statement, self._lowered) if is_in_memory else ()
        return total([arithmetic(operations, special), *map(self._request, requests)])

    def _elements(self, region: Region) -> int:
        return prod(map(self._sampler.size, region.extents))

    def _tile_transfer(self, copy: Copy | Atomic) -> Demand | None:
        """Between a tensor and a shared tile, whole rows move. Nothing loads or stores a ragged edge."""
        source, destination, instruction = copy.source, copy.destination, self._lowered.instruction(copy)
        if not isinstance(source, Region):
            return None
        if instruction in ("LDSM", "STSM"):
            tile = source if source.buffer.is_shared else destination
            return Demand(shared_bytes=self._elements(tile) * tile.buffer.bits / 8)
        tensor, tile = (source, destination) if source.buffer.scope == GLOBAL else (destination, source)
        is_by_threads = tensor is destination and instruction == "Normal"  # each warp's store then counts
        if tensor.buffer.scope != GLOBAL or not tile.buffer.is_shared or is_by_threads:
            return None
        tile_bytes, element_bytes = self._elements(tile) * tile.buffer.bits / 8, tensor.buffer.bits / 8
        window = tile if copy.kind == "im2col" else tensor
        extents = self._sampler.extents_inside(window)
        moved_bytes = prod(extents) * element_bytes
        if tensor is destination:
            return Demand(shared_bytes=tile_bytes, stored_bytes=moved_bytes)
        by_tma, narrow_loads = instruction.startswith("Bulk") or self._lowered.is_tma_im2col(copy), 0.0
        if not by_tma and type(copy) is Copy and (width := self._load_bytes(copy)) < VECTOR_BYTES:
            narrow_loads = tile_bytes / width / len(self._lowered.threads[copy])
        row_bytes = max(round(self._sampler.size(window.extents[-1]) * element_bytes), 1)
        rows = prod(extents[:-1]) * requests_per_row(row_bytes, by_tma=by_tma)
        return Demand(shared_bytes=tile_bytes, loaded_bytes=moved_bytes, loaded_rows=rows, narrow_loads=narrow_loads)

    def _load_bytes(self, copy: Copy) -> float:
        decision = self._lowered.transfers[copy].decision if copy in self._lowered.transfers else None
        if decision and decision.facts.vectors.bits:
            return decision.facts.vectors.bits / 8
        if copy.kind == "im2col":
            return VECTOR_BYTES
        return load_vectors(copy, len(self._lowered.threads[copy]), self._lowered).bits / 8

    def _request(self, request: Request) -> Demand:
        """Shared memory and the L1 cache are one unit: it serves a wavefront, or a line, at a time."""
        if request.buffer.is_shared:
            return Demand(shared_bytes=request.count * request.cost.units * WAVEFRONT_BYTES)
        unit_bytes = request.count * request.cost.lines * WAVEFRONT_BYTES
        sector_bytes = request.count * request.cost.units * SECTOR_BYTES
        if request.kind == "store":
            return Demand(shared_bytes=unit_bytes, stored_bytes=sector_bytes)
        if type(request.statement) is Parallel or type(request.statement) is Copy:  # L1 keeps what they ask for again
            sector_bytes = min(sector_bytes, max(self._distinct_bytes(request), SECTOR_BYTES))
        return Demand(shared_bytes=unit_bytes, loaded_bytes=sector_bytes)

    def _distinct_bytes(self, request: Request) -> float:
        counters = [part for part in leaves(request.element) if type(part) is Var and _is_inside(part, request)]
        is_packed = any(affine_parts(request.element.indices[-1])[0].get(each) == 1 for each in counters)
        elements = prod(map(self._sampler.values_of, counters))
        return elements * (request.buffer.bits / 8 if is_packed else SECTOR_BYTES)

    def _held(self, region: Region, statement: Statement) -> float:
        """The elements that the threads work on. Where a fragment is replicated, each holder works on its own."""
        layout = None if region.buffer.is_shared else self._lowered.layout_of(region.buffer)
        return max(self._elements(region) * _replicas(layout), len(self._lowered.threads[statement]))

    def _reduction(self, reduce: Reduce) -> Demand:
        """Each thread reduces its own elements. Then the holders of a result exchange theirs, halving each round."""
        results = self._held(reduce.destination, reduce)
        holders = max(results / self._elements(reduce.destination), 1)
        operations = self._held(reduce.source, reduce) + _OPERATIONS_PER_SHUFFLE * results * log2(holders)
        if reduce.source.buffer.is_shared:  # a scan
            shared_bytes = 2 * self._elements(reduce.source) * reduce.source.buffer.bits / 8
            return arithmetic(operations * log2(WARP_THREADS), shared_bytes=shared_bytes, drains=1)
        rounds_across_warps = max(log2(holders / WARP_THREADS), 1) * (reduce in self._lowered.fragments.scratch)
        return arithmetic(operations, drains=1, barriers=2 * rounds_across_warps)

    def _arithmetic(self, statement: Statement) -> tuple[float, float]:
        if isinstance(statement, Copy | Fill | Atomic):
            return self._held(statement.destination, statement), 0
        if type(statement) is Parallel:
            return self._in_body([statement], _replicas(self._lowered.fragments.loops.get(statement)))
        threads = len(self._lowered.threads[statement])
        return self._in_body([statement], threads) if not statement.bodies or is_vectorized(statement) else (threads, 0)

    def _in_body(self, body: Iterable[Statement], runs: float) -> tuple[float, float]:
        ordinary, special = 0.0, 0.0
        for statement in body:
            names = [name for value in statement.values()[:1] for name in _operations(value)]
            counts = [(runs * max(len(names), not statement.bodies), runs * sum(name in _SPECIAL for name in names))]
            extents = statement.extents if type(statement) is Parallel else ()
            trips = prod(map(self._sampler.size, (statement.extent,) if type(statement) is Loop else extents))
            counts += [self._in_body(inner, runs * trips) for inner in statement.bodies]
            ordinary, special = ordinary + sum(each[0] for each in counts), special + sum(each[1] for each in counts)
        return ordinary, special


def _replicas(layout: Layout | None) -> int:
    return layout.replicas if layout and layout.threads else 1


def _is_inside(variable: Var, request: Request) -> bool:
    return variable.kind == "parallel" or variable is request.lane


def _operations(value: object, is_summed: bool = False) -> list[str]:
    """The instructions of a value. A product that is added to something is one fused instruction with the sum."""
    if type(value) is Affine:  # a sum of counters is a base and a constant, once the loop is unrolled
        return ["add"] * bool(value.accesses) + [name for term in value.terms for name in _operations(term)]
    if type(value) is not Op or not (value.accesses or variables(value)):
        return []
    inner = [name for arg in value.args for name in _operations(arg, value.name in ("add", "sub"))]
    return inner if is_summed and value.name == "mul" else [value.name, *inner]
