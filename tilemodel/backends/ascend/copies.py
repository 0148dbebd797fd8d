"""The tasks of one `T.copy` or `T.dual_copy` on Ascend, and the compiler's conditions on it."""

from collections.abc import Iterator
from functools import reduce
from math import prod

from tilemodel.backends.ascend.outline import NotCovered
from tilemodel.backends.ascend.tiles import STORAGES, OnChipTile, Span, on_chip, spans
from tilemodel.core.reasons import Check
from tilemodel.core.sizes import ceil_div, format_shape, round_up
from tilemodel.hardware.versions import Version
from tilemodel.ir.statements import Copy
from tilemodel.models.ascend import costs
from tilemodel.models.ascend.limits import verdict
from tilemodel.models.ascend.program import Task, Verdict, charged_bytes

_DUAL_ROUTES = (("L0C", "UB"), ("GM", "UB"), ("UB", "GM"))
_FREE_OPTIONS = ("l2_cache_ctrl", "unit_flag_ctrl", "sub_blockid")  # no cost or dependency hangs on these


def _route(copy: Copy) -> tuple[str, str]:
    source, destination = (
        STORAGES.get(side.buffer.scope, side.buffer.scope) for side in (copy.source, copy.destination)
    )
    if (source, destination) not in (_DUAL_ROUTES if copy.kind == "dual_copy" else costs.PATHS):
        raise NotCovered(f"T.{copy.kind} goes from {source} to {destination}", copy.line)
    for option in copy.options:
        if option not in _FREE_OPTIONS:
            raise NotCovered(f"T.{copy.kind} is given {option}", copy.line)
    return source, destination


def _paddings(window: list[Span], tile: OnChipTile) -> Iterator[int]:
    """The bytes of each fill that zeroes what an overhanging copy leaves of an L1 tile (insert_oob_padding.cc)."""
    (rows, columns), fractal = window, costs.FRACTAL_ROW_BITS // tile.dtype.bits
    if missing := ceil_div(columns.side, fractal) - ceil_div(columns.least, fractal):
        yield tile.dtype.bytes_for(round_up(rows.side, costs.FRACTAL_ROWS) * missing * fractal)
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
    cost = costs.copy_cost(*route, size_bytes, None if contiguous else tile.dtype.bytes_for(columns.least))
    paddings = _paddings(window, tile) if tile.storage == "L1" else ()
    fills = [costs.copy_cost(*route, padding_bytes)._replace(caveats=("edge-padding",)) for padding_bytes in paddings]
    if version.pads_within_the_load:
        cost, fills = reduce(costs.back_to_back, fills, cost), []
    yield Task(name, cost, () if loads else buffers, buffers if loads else (), line)
    yield from (Task(f"{inside.buffer.name}:pad", fill, (), buffers, line, pads=True) for fill in fills)


def copy_tasks(copy: Copy, version: Version) -> Iterator[Task]:
    route = _route(copy)
    name = f"{(copy.source if route[1] == 'GM' else copy.destination).buffer.name}:{'->'.join(route)}"
    if "GM" in route:
        yield from _global_tasks(copy, route, name, version)
        return
    source, destination = (on_chip(side, copy.line) for side in (copy.source, copy.destination))
    size_bytes = charged_bytes(destination.storage, destination.shape, destination.dtype, version)
    if copy.kind == "dual_copy":
        cost = costs.dual_copy_cost(size_bytes, destination.dtype.bytes_for(destination.shape[-1]))
    elif source.shape == destination.shape:
        cost = costs.copy_cost(*route, size_bytes)
    else:
        raise NotCovered("The two sides of T.copy differ in shape", copy.line)
    yield Task(name, cost, (copy.source.buffer.name,), (copy.destination.buffer.name,), copy.line)


def copy_verdicts(copy: Copy) -> Iterator[Verdict]:
    source, destination, (origin, _) = copy.source, copy.destination, _route(copy)
    if copy.kind == "dual_copy":
        half, whole = (source, destination) if origin == "UB" else (destination, source)
        pairs = zip(half.extents[::-1], whole.extents[::-1], strict=False)
        halves = [2 * part == side for part, side in pairs].count(True) == 1
        check = Check("T.dual_copy halves one side of the tile", halves, "ascend/language/copy_op.py:132")
        message = f"T.dual_copy cannot share a {format_shape(whole.extents)} tile out as {format_shape(half.extents)}."
        fix = "Give the UB buffer exactly half the rows, or half the columns."
        yield verdict(check, "ascend-dual-copy", message, fix, copy.line)
    if origin != "L0C" or copy.kind == "dual_copy":
        first, second = source.buffer.dtype, destination.buffer.dtype
        check = Check(f"T.{copy.kind} at line {copy.line} keeps the dtype", first == second, "vf_checker.py")
        message = f"T.{copy.kind} from {origin} cannot convert {first} to {second}."
        fix = "Convert inside T.SimtVF, or in a plain T.copy out of L0C."
        yield verdict(check, "ascend-copy-cast", message, fix, copy.line)
