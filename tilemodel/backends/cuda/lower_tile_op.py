"""LowerTileOp: the instruction of each copy and of whatever acts as one (src/transform/lower_tile_op.cc)."""

from collections.abc import Container, Iterator, Mapping

from tilemodel.backends.cuda.accesses.partition import as_loop
from tilemodel.backends.cuda.accesses.widths import plan_loop
from tilemodel.backends.cuda.checks import check_tile_ops
from tilemodel.backends.cuda.copies import PLAIN_KINDS, lower_copy
from tilemodel.backends.cuda.decisions import Diagnostic, Transfer, not_modelled, warning
from tilemodel.backends.cuda.lowered import LoweredKernel
from tilemodel.backends.cuda.pipeline_planning import loaded_element
from tilemodel.ir.arithmetic import substitute
from tilemodel.ir.buffers import Buffer, Pointer, Region
from tilemodel.ir.layout import recast
from tilemodel.ir.shared_layouts import sides, widest_swizzle
from tilemodel.ir.statements import Atomic, Call, Copy, Loop, Parallel, Statement, Store, walk
from tilemodel.ir.tree import descend
from tilemodel.models.copy import tma
from tilemodel.models.copy.facts import Pipeline
from tilemodel.models.copy.rules import MIN_CP_ASYNC_BITS, REFUSED

_DESCRIPTOR_ALIGNMENT_BYTES = 1024  # of whatever TMA or a tensor core reads, unless a swizzle is known to need less


def lower_tile_ops(lowered: LoweredKernel) -> LoweredKernel:
    """Copies go in program order, because the first that uses TMA settles a free tile's layout for the later ones."""
    transfers: dict[Statement, Transfer] = {}
    laid_out = lowered.tiles
    for statement, threads in lowered.threads.items():
        if type(statement) is Copy and statement.kind in PLAIN_KINDS:
            transfers[statement], lowered = lower_copy(statement, len(threads), lowered)
        elif type(statement) is Copy:
            transfers[statement] = _special_copy(statement, lowered)
        elif type(statement) is Parallel and _is_offered_cp_async(statement, lowered):
            for store, transfer, loss in _element_loads(statement, lowered):
                if store not in transfers:  # the outermost loop of a nest decides
                    transfers[store], lowered = transfer, lowered.with_diagnostics([loss] if loss else [])
        elif type(statement) is Call and statement.name == "ptx_cp_async":
            names = [arg.buffer.name for arg in statement.args if type(arg) is Pointer] or ["?"]
            transfers[statement] = Transfer(
                "CPAsync", names[-1], names[0], "T.ptx_cp_async names the instruction itself."
            )
        elif type(statement) is Atomic and statement.options.get("use_tma") and isinstance(statement.source, Region):
            lowered = _swizzled_for_atomic(statement.source.buffer, lowered)
            # It needs all that a TMA store needs (src/cuda/op/atomic_add.cc:373).
            as_store = Copy(statement.source, statement.destination, "tma_copy", line=statement.line)
            transfer, lowered = lower_copy(as_store, len(threads), lowered)
            transfers[statement] = transfer._replace(
                instruction=REFUSED if transfer.instruction == REFUSED else "BulkReduce",
                remark="use_tma=True asks TMA to add the tile to the tensor.",
                tma_tile=statement.source.buffer.storage,
            )
    lowered = lowered._replace(
        transfers=transfers,
        alignment_bytes=_alignment_bytes(transfers, lowered),
        added_barriers=lowered.added_barriers + _own_barriers(transfers, lowered),
    )
    return lowered.with_diagnostics((*_check_views(laid_out, lowered), *check_tile_ops(lowered)))


def _check_views(laid_out: Container[Buffer], lowered: LoweredKernel) -> Iterator[Diagnostic]:
    """A swizzle is made for rows of one length. Whether TMA can follow it along others is not worked out."""
    row_bits: dict[Buffer, set[int]] = {}
    for copy, transfer in lowered.transfers.items():
        tile = transfer.tma_tile
        if type(copy) is Copy and tile and tile in lowered.tiles and lowered.tiles[tile].swizzle_bytes:
            moved = copy.source.buffer if copy.source.buffer.is_shared else copy.destination.buffer
            lengths = row_bits.setdefault(tile, {sides(tile)[1] * tile.bits} if tile in laid_out else set())
            lengths.add(sides(moved)[1] * moved.bits)
            if len(lengths) > 1:
                yield not_modelled(f"TMA through a view that changes the rows of the swizzled {tile.name}", copy.line)


def _swizzled_for_atomic(tile: Buffer, lowered: LoweredKernel) -> LoweredKernel:
    """Unlike a store, it swizzles a free tile even if the rows lie end to end (MakeTMAAtomicAddSharedLayout)."""
    rows, columns = sides(tile)
    if tile.storage in lowered.tiles or tile.bits not in (16, 32) or rows % tma.SWIZZLE_ROWS:
        return lowered
    layout = recast(widest_swizzle(tile, columns), tile.bits, tile.storage.bits)
    return lowered._replace(tiles={**lowered.tiles, tile.storage: layout}) if layout.swizzle_bytes else lowered


def _alignment_bytes(transfers: Mapping[Statement, Transfer], lowered: LoweredKernel) -> dict[Buffer, int]:
    """A swizzle repeats every eight rows, and a tile that TMA moves by a descriptor must start where it does."""
    by_descriptor = [gemm for gemm, plan in lowered.gemms.items() if plan.uses_descriptors]
    found = {side.buffer.storage: _DESCRIPTOR_ALIGNMENT_BYTES for gemm in by_descriptor for side in (gemm.a, gemm.b)}
    for transfer in transfers.values():
        if (tile := transfer.tma_tile) and transfer.instruction.endswith("1D"):
            found.setdefault(tile, _DESCRIPTOR_ALIGNMENT_BYTES)
        elif tile:
            swizzle_bytes = lowered.tiles[tile].swizzle_bytes if tile in lowered.tiles else 0
            found[tile] = max(tma.SWIZZLE_ROWS * swizzle_bytes, tma.BOX_ALIGNMENT_BYTES)
    return found


def _own_barriers(transfers: Mapping[Statement, Transfer], lowered: LoweredKernel) -> int:
    """A TMA load that no pipeline waits for gets a barrier, and so does each copy that peeling makes of it."""
    copies = [node.statement for node in descend(lowered.body) if type(node.statement) is Copy]
    loads = [copy for copy in copies if transfers[copy].instruction.startswith("BulkLoad")]
    return sum(
        "barrier" not in load.options and lowered.pipelines.get(load) is not Pipeline.SPECIALIZED for load in loads
    )


def _special_copy(copy: Copy, lowered: LoweredKernel) -> Transfer:
    names = copy.source.buffer.name, copy.destination.buffer.name
    if lowered.is_tma_im2col(copy):
        remark = "On sm_90, TMA gathers the patches of an image itself."
        return Transfer("BulkLoadIm2Col", *names, remark, tma_tile=copy.destination.buffer.storage)
    if copy.kind in ("im2col", "transpose"):
        return Transfer("Normal", *names, f"T.{copy.kind} becomes a loop that the threads share.")
    return Transfer("unknown", *names, f"T.{copy.kind} is not modelled.")


def _is_offered_cp_async(loop: Parallel, lowered: LoweredKernel) -> bool:
    is_enabled = lowered.config("tl.enable_async_copy", default=True)
    runs_ahead = is_enabled and lowered.pipelines.get(loop) is Pipeline.SOFTWARE
    return lowered.target.has_cp_async and (runs_ahead or bool(loop.options.get("prefer_async")))


def _element_loads(loop: Parallel, lowered: LoweredKernel) -> Iterator[tuple[Store, Transfer, Diagnostic | None]]:
    """What becomes of each store to shared memory (src/cuda/transform/ptx_async_copy_injector.cc)."""
    width = plan_loop(loop, as_loop(loop), lowered, {}).width.elements
    lane = as_loop([inner for inner in walk((loop,)) if isinstance(inner, Parallel | Loop)][-1]).variables[-1]
    for store in walk(loop.body):
        if type(store) is not Store or not store.buffer.is_shared:
            continue
        load = loaded_element(store.value)
        if load is None or load.dtype != store.buffer.dtype:
            continue
        names = load.buffer.name, store.buffer.name
        bits = width * store.buffer.bits
        if width > 1 and substitute(load, {lane: 0}) == substitute(load, {lane: 1}):
            remark = "Each element is stored several times over, which cp.async cannot do."
            yield store, Transfer("Normal", *names, remark), None
        elif bits >= MIN_CP_ASYNC_BITS:
            remark = f"This loop only moves elements, {bits // 8} bytes at a time, so it goes to cp.async."
            yield store, Transfer("CPAsync", *names, remark), None
        else:
            remark = f"Each thread moves only {bits} bits at a time, and cp.async takes at least {MIN_CP_ASYNC_BITS}."
            fix = "Use T.copy, or keep the innermost index contiguous and out of any condition."
            yield store, Transfer("Normal", *names, remark), warning("cp-async-lost", remark, fix, store.line)
