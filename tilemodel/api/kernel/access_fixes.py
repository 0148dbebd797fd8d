"""Changes that might cure a costly access: each in words, and as the kernel that it gives. The simplest come first."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple, cast

from tilemodel.backends.cuda.accesses import Request
from tilemodel.backends.cuda.accesses.partition import as_loop
from tilemodel.backends.cuda.accesses.sites import Site, sites_in
from tilemodel.backends.cuda.lowered import LoweredKernel
from tilemodel.ir.analysis import accesses, all_constant, known_divisor, variables
from tilemodel.ir.arithmetic import ceildiv
from tilemodel.ir.buffers import FRAGMENT, GLOBAL, SHARED, Buffer, Load, Region
from tilemodel.ir.expressions import Index, Var
from tilemodel.ir.layout import Layout
from tilemodel.ir.rewriting import exchanged
from tilemodel.ir.shared_layouts import CHUNK_BITS, for_mma
from tilemodel.ir.statements import Copy, Kernel, Parallel, Statement, Store
from tilemodel.ir.tree import is_atomic
from tilemodel.models.accesses.rules import BANK_BYTES, WAVEFRONT_BYTES

_PADDINGS_BITS = (32, 64, 128, 256)


class Fix(NamedTuple):
    text: str
    kernel: Kernel

    def followed_by(self, fixes: Iterable[Fix]) -> Iterator[Fix]:
        return (Fix(f"{self.text}. {fix.text}", fix.kernel) for fix in fixes)


def fixes_for(request: Request, neighbours: Sequence[Request], lowered: LoweredKernel) -> Iterator[Fix]:
    """`neighbours` are all the requests of the same loop."""
    kernel, statement = lowered.kernel, request.statement
    buffers = list(dict.fromkeys(each.buffer for each in neighbours))
    for fix in _exchanged_loops(statement, kernel):
        yield fix
        yield from fix.followed_by(_aligned_rows(buffers, fix.kernel))
    yield from _without_hint(statement, kernel)
    yield from _aligned_rows(buffers, kernel)
    for tile in (buffer for buffer in buffers if buffer.is_shared):
        if tile not in lowered.tiles or any(copy.tma_tile is tile for copy in lowered.transfers.values()):
            yield from _rearranged(tile, kernel)
    if not request.buffer.is_shared:
        tensors = {buffer for buffer in buffers if not buffer.is_shared}
        for chosen in [{request.buffer}] + [tensors] * (len(tensors) > 1):
            yield from _staged(statement, chosen, kernel)


def _exchanged_loops(statement: Statement, kernel: Kernel) -> Iterator[Fix]:
    if type(statement) is not Parallel or "loop_layout" in statement.options:
        return
    loop = as_loop(statement)
    axes = list(zip(loop.variables, loop.extents, strict=True))
    for place, axis in enumerate(axes[:-1]):
        names, extents = zip(*axes[:place], *axes[place + 1 :], axis, strict=True)
        header = f"for {', '.join(map(str, names))} in T.Parallel({', '.join(map(str, extents))})"
        changed = replace(loop, variables=names, extents=extents)
        yield Fix(f"Exchange the loops at line {loop.line}: `{header}`", exchanged(kernel, {statement: [changed]}))


def _without_hint(statement: Statement, kernel: Kernel) -> Iterator[Fix]:
    if isinstance(statement, Parallel | Copy) and "coalesced_width" in statement.options:
        options = {key: value for key, value in statement.options.items() if key != "coalesced_width"}
        yield Fix("Leave out coalesced_width", exchanged(kernel, {statement: [replace(statement, options=options)]}))


def _aligned_rows(buffers: Sequence[Buffer], kernel: Kernel) -> Iterator[Fix]:
    swaps, names = {}, defaultdict(list)
    for tensor in buffers:
        *outer, length = tensor.shape or (0,)
        multiple = max(CHUNK_BITS // tensor.bits, 1)
        if tensor.scope == GLOBAL and not tensor.base and known_divisor(length) % multiple:
            padded = ceildiv(length, multiple) * multiple
            swaps[tensor] = replace(tensor, shape=(*outer, padded), strides=None)
            size = f"{padded:,}" if isinstance(padded, int) else f"a constant multiple of {multiple}"
            names[size].append(tensor.name)
    if swaps:
        phrases = (f"of {' and '.join(tensors)} to {size} elements" for size, tensors in names.items())
        yield Fix(f"Align the rows: pad the last axis {', and '.join(phrases)}", exchanged(kernel, swaps))


def _rearranged(tile: Buffer, kernel: Kernel) -> Iterator[Fix]:
    if tile.base or tile in kernel.layouts or not all_constant(tile.shape) or not tile.shape:
        return
    *outer, columns = cast("tuple[int, ...]", tile.shape)
    if not outer:
        yield from _skewed(tile, kernel)
        return
    if (swizzle := for_mma(tile)).swizzle and swizzle.offset:
        call = f"T.annotate_layout({{{tile.name}: tilelang.layout.make_swizzled_layout({tile.name})}})"
        yield Fix(f"Swizzle {tile.name}: `{call}`", replace(kernel, layouts={**kernel.layouts, tile: swizzle}))
    for unit in dict.fromkeys(max(bits // tile.bits, 1) for bits in _PADDINGS_BITS):
        padding = (unit - columns - 1) % (2 * unit) + 1  # to an odd number of units, so that rows walk over the banks
        wider = replace(tile, shape=(*outer, columns + padding))
        how = f"allocate it as {wider.shape}, and use its first {columns} columns"
        yield Fix(f"Pad the rows of {tile.name} by {padding}: {how}", exchanged(kernel, {tile: wider}))


def _skewed(tile: Buffer, kernel: Kernel) -> Iterator[Fix]:
    """A tile with no rows gets a gap of one bank after each 128 bytes."""
    (length,), run, gap = tile.shape, 8 * WAVEFRONT_BYTES // tile.bits, max(8 * BANK_BYTES // tile.bits, 1)
    if isinstance(length, int) and run and length > run and length % run == 0:
        layout = Layout(length // run * (run + gap) - gap, ((1, run, 1), (run, length // run, run + gap)))
        function = f"lambda i: i // {run} * {run + gap} + i % {run}"
        call = f"T.annotate_layout({{{tile.name}: T.Layout(({length},), {function})}})"
        yield Fix(f"Pad {tile.name}: `{call}`", replace(kernel, layouts={**kernel.layouts, tile: layout}))


def _staged(statement: Statement, tensors: set[Buffer], kernel: Kernel) -> Iterator[Fix]:
    """Put a tile between a statement and its tensors, so that a plain `T.copy` meets global memory."""
    if isinstance(statement, Copy):
        tiles, body = _staged_copy(statement)
    elif isinstance(statement, Parallel):
        tiles, body = _staged_loop(as_loop(statement), tensors)
    else:
        return
    if not tiles:
        return
    changed = replace(exchanged(kernel, {statement: body}), buffers=[*kernel.buffers, *tiles])
    listed = " and ".join(f'`{tile.name} = T.alloc_shared({tile.shape}, "{tile.dtype}")`' for tile in tiles)
    text = f"Stage through shared memory: use {listed} here, and let a T.copy of its own meet the tensor"
    yield (fix := Fix(text, changed))
    for tile in tiles:
        yield from fix.followed_by(_rearranged(tile, changed))


def _tile_for(region: Region) -> Buffer | None:
    shape = tuple(extent for extent in region.extents if extent != 1)
    tile = Buffer(f"{region.buffer.name}_tile", shape, region.buffer.dtype, SHARED)
    return tile if shape and all_constant(shape) else None


def _staged_copy(copy: Copy) -> tuple[list[Buffer], list[Statement]]:
    sides = {side.buffer.scope: side for side in (copy.source, copy.destination)}
    if copy.kind != "copy" or sides.keys() != {GLOBAL, FRAGMENT} or not (tile := _tile_for(sides[GLOBAL])):
        return [], []
    return [tile], [Copy(copy.source, tile.whole, line=copy.line), Copy(tile.whole, copy.destination, line=copy.line)]


def _staged_loop(loop: Parallel, tensors: set[Buffer]) -> tuple[list[Buffer], list[Statement]]:
    """Only a tensor that the loop touches in one place, and whatever its conditions, is staged."""
    sites = list(sites_in(loop.body))
    tiles: list[Buffer] = []
    swaps: dict[Load, Load] = {}
    before: list[Statement] = []
    after: dict[Statement, tuple[Load, Copy]] = {}
    for site in sites:
        buffer = site.element.buffer
        is_alone = sum(other.element.buffer is buffer for other in sites) == 1
        if buffer not in tensors or not is_alone or not (box := _box(site, loop)) or not (tile := _tile_for(box[0])):
            continue
        tiles.append(tile)
        if site.kind == "load":
            swaps[site.element] = Load(tile, box[1])
            before.append(Copy(box[0], tile.whole, line=loop.line))
        else:
            after[site.statement] = Load(tile, box[1]), Copy(tile.whole, box[0], line=loop.line)
    stores = {
        store: [Store(cell.buffer, cell.indices, exchanged(store.value, swaps), store.line)]
        for store, (cell, _) in after.items()
        if type(store) is Store
    }
    return tiles, [*before, exchanged(loop, swaps | stores), *(copy for _, copy in after.values())]


def _box(site: Site, loop: Parallel) -> tuple[Region, tuple[Index, ...]] | None:
    """The region that a site sweeps, if each index is a start plus at most one variable, and its place in there."""
    if is_atomic(site.statement) or (site.kind == "store" and site.conditions):
        return None
    extents: dict[Var, Index] = dict(zip(loop.variables, loop.extents, strict=True))
    extents |= {inner.variable: inner.extent for inner in site.loops if inner.start == 0}
    own = {*loop.variables, *(inner.variable for inner in site.loops)}
    starts, sizes, inside = [], [], []
    for index in site.element.indices:
        moving = next(iter(variables(index) & extents.keys()), None)
        start = index - moving if moving else index
        if any(name in own or name.kind in ("let", "thread") for name in variables(start)) or accesses(start):
            return None
        starts.append(start)
        sizes.append(extents.pop(moving) if moving else 1)
        inside += [moving] if moving and sizes[-1] != 1 else []
    return Region(site.element.buffer, tuple(starts), tuple(sizes)), tuple(inside)
