"""The tasks of one `T.copy` or `T.dual_copy` on Ascend, and what the compiler checks of it."""

from collections.abc import Iterator
from functools import reduce
from math import prod

from tilemodel.backends.ascend.outline import NotCovered
from tilemodel.backends.ascend.tiles import STORAGES, OnChipTile, Span, on_chip, spans
from tilemodel.core.sizes import ceil_div, round_up
from tilemodel.hardware.versions import Version
from tilemodel.ir.statements import Copy
from tilemodel.models.ascend import rules
from tilemodel.models.ascend.program import FRACTAL_ROW_BITS, FRACTAL_ROWS, Halving, Operation, Task, Transfer

_DUAL_ROUTES = (("L0C", "UB"), ("GM", "UB"), ("UB", "GM"))
_FREE_OPTIONS = ("l2_cache_ctrl", "unit_flag_ctrl", "sub_blockid")  # no cost or dependency hangs on these


def _route(copy: Copy) -> tuple[str, str]:
    source, destination = (
        STORAGES.get(side.buffer.scope, side.buffer.scope) for side in (copy.source, copy.destination)
    )
    if (source, destination) not in (_DUAL_ROUTES if copy.kind == "dual_copy" else rules.PATHS):
        raise NotCovered(f"T.{copy.kind} goes from {source} to {destination}", copy.line)
    for option in copy.options:
        if option not in _FREE_OPTIONS:
            raise NotCovered(f"T.{copy.kind} is given {option}", copy.line)
    return source, destination


def _paddings(window: list[Span], tile: OnChipTile) -> Iterator[int]:
    """The bytes of each fill that zeroes what an overhanging copy leaves of an L1 tile (insert_oob_padding.cc)."""
    (rows, columns), fractal = window, FRACTAL_ROW_BITS // tile.dtype.bits
    if missing := ceil_div(columns.side, fractal) - ceil_div(columns.least, fractal):
        yield tile.dtype.bytes_for(round_up(rows.side, FRACTAL_ROWS) * missing * fractal)
    if (missing := rows.side - rows.least) and not rows.all_or_nothing:
        yield tile.dtype.bytes_for(missing * round_up(columns.side, fractal))


def _global_tasks(copy: Copy, route: tuple[str, str], name: str, version: Version) -> Iterator[Task]:
    loads, line = route[0] == "GM", copy.line
    outside, inside = (copy.source, copy.destination) if loads else (copy.destination, copy.source)
    tile, buffers = on_chip(inside, line), (inside.buffer.name,)
    window = spans(outside, len(tile.shape), line)
    if copy.kind == "copy" and tuple(span.side for span in window) != tile.shape:
        raise NotCovered("The two sides of T.copy differ in shape", line)
    # Under T.dual_copy each vector core has one half of the window, and the second half is the one that is cut off.
    window = [
        span._replace(side=side, least=max(0, span.least - max(0, span.side - side)), most=min(side, span.most))
        for side, span in zip(tile.shape, window, strict=True)
    ]
    moved = tile.shape if tile.storage == "L0C" else (span.most for span in window)  # L0C's side is never cut off
    size_bytes = ceil_div(prod(moved) * copy.destination.buffer.bits, 8)
    *rows, columns = window
    contiguous = all(row.most == 1 for row in rows) or columns.least == columns.side == outside.buffer.shape[-1]
    cost = rules.copy_cost(*route, size_bytes, None if contiguous else tile.dtype.bytes_for(columns.least))
    paddings = _paddings(window, tile) if tile.storage == "L1" else ()
    fills = [rules.copy_cost(*route, padding_bytes)._replace(caveats=("edge-padding",)) for padding_bytes in paddings]
    if version.pads_within_the_load:
        cost, fills = reduce(rules.back_to_back, fills, cost), []
    reads, writes = ((), buffers) if loads else (buffers, ())
    yield Task(name, cost, reads, writes, line, operations=(*_operations(copy, route[0]),))
    yield from (Task(f"{inside.buffer.name}:pad", fill, (), buffers, line, pads=True) for fill in fills)


def copy_tasks(copy: Copy, version: Version) -> Iterator[Task]:
    route = _route(copy)
    name = f"{(copy.source if route[1] == 'GM' else copy.destination).buffer.name}:{'->'.join(route)}"
    if "GM" in route:
        yield from _global_tasks(copy, route, name, version)
        return
    source, destination = (on_chip(side, copy.line) for side in (copy.source, copy.destination))
    size_bytes = rules.charged_bytes(destination.storage, destination.shape, destination.dtype, version)
    if copy.kind == "dual_copy":
        cost = rules.dual_copy_cost(size_bytes, destination.dtype.bytes_for(destination.shape[-1]))
    elif source.shape == destination.shape:
        cost = rules.copy_cost(*route, size_bytes)
    else:
        raise NotCovered("The two sides of T.copy differ in shape", copy.line)
    reads, writes = (copy.source.buffer.name,), (copy.destination.buffer.name,)
    yield Task(name, cost, reads, writes, copy.line, operations=(*_operations(copy, route[0]),))


def _operations(copy: Copy, origin: str) -> Iterator[Operation]:
    source, destination = copy.source, copy.destination
    if copy.kind == "dual_copy":
        half, whole = (source, destination) if origin == "UB" else (destination, source)
        yield Halving(whole.extents, half.extents, copy.line)
    if origin != "L0C" or copy.kind == "dual_copy":
        yield Transfer(copy.kind, origin, source.buffer.dtype, destination.buffer.dtype, copy.line)
