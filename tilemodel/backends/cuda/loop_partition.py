"""How the threads share out a `T.Parallel`, a fill or a plain copy (src/op/parallel.cc)."""

from math import gcd, inf
from typing import NamedTuple

from tilemodel.backends.cuda.loop_vectorize import capped_width, copy_as_loop, least_padded_width, vector_width
from tilemodel.backends.cuda.lowered import LoweredKernel
from tilemodel.ir.buffers import FRAGMENT, LOCAL, product
from tilemodel.ir.statements import Copy, Fill, Parallel, Statement, walk


class Share(NamedTuple):
    """Each thread does `width` iterations at once, `rounds` times. Less than one round leaves threads idle."""

    width: int
    rounds: float


def partition_loop(statement: Parallel | Copy | Fill, lowered: LoweredKernel) -> Share:
    if isinstance(statement, Fill):
        loop = copy_as_loop(Copy(statement.destination, statement.destination), guarded=False)
    else:
        loop = statement if isinstance(statement, Parallel) else copy_as_loop(statement)
    inside, threads = list(walk((loop,))), len(lowered.threads[statement])
    iterations = product(tuple(extent for inner in inside if type(inner) is Parallel for extent in inner.extents))
    touched = [region.buffer for inner in inside for regions in inner.accesses() for region in regions]
    widest = vector_width(loop, lowered.target, allow_256_bits=not lowered.config("tl.disable_vectorize_256"))
    if asked := loop.options.get("coalesced_width"):
        widest = capped_width(widest, asked)
    if not isinstance(iterations, int):
        return Share(widest, inf)
    if isinstance(statement, Copy) and any(buffer.scope == LOCAL for buffer in touched):
        return Share(widest, iterations / widest)  # every thread copies its own
    if fragments := [buffer for buffer in touched if buffer.scope == FRAGMENT]:
        whole = (
            lowered.fragments.layouts.get(buffer.storage) for buffer in fragments if product(buffer.shape) == iterations
        )
        if owners := next(filter(None, whole), None):
            width = gcd(widest, owners.size)
            return Share(width, owners.size / width)
    width = widest if fragments or asked else least_padded_width(widest, iterations, threads)
    return Share(width, iterations / (width * threads))


def is_bulk_clear(statement: Statement, lowered: LoweredKernel) -> bool:
    """From sm_100 on, one thread zeroes a whole shared buffer with one instruction (src/cuda/op/fill.cc)."""
    if type(statement) is not Fill or not lowered.target.has_bulk_clear or statement.value != 0:
        return False
    tile = statement.destination.buffer
    return tile.is_shared and statement.destination.is_whole and tile.bits >= 8 and (tile.size_bytes or 1) % 8 == 0
