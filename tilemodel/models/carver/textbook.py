"""The textbook model of a tiled matmul: the whole grid's traffic times its waves, over every dividing tile.

It shares carver's transactions, caps and priority. It differs in counting traffic for the grid rather than for one
tile, in charging registers for the accumulator, in keeping one stage, and in trying every block_K.
"""

from collections.abc import Iterable, Iterator
from itertools import chain, islice, product
from math import prod

from tilemodel.core.sizes import ceil_div, divisors
from tilemodel.models.carver.allocator import BestFitAllocator
from tilemodel.models.carver.cost import (
    MMA_SIDE,
    READ_TRANSACTION_BYTES,
    WRITE_TRANSACTION_BYTES,
    Demand,
    TileScore,
    moved_bytes,
    rate,
)
from tilemodel.models.carver.loops import Sides, input_axes
from tilemodel.models.carver.problem import Machine, Problem
from tilemodel.models.carver.search import Walk

SWEEP_LIMIT = 4000


def _grid_blocks(problem: Problem, block: Sides) -> int:
    return prod(map(ceil_div, problem.shape, block))


def grid_traffic_bytes(problem: Problem, block: Sides) -> float:
    sides, tile_bytes = (*block, problem.shape[2]), 0.0
    for rows, columns in input_axes(problem).values():
        shape = (problem.shape[rows], problem.shape[columns])
        tile_bytes += moved_bytes((sides[rows], sides[columns]), shape, problem.input_bytes, READ_TRANSACTION_BYTES)
    tile_bytes += moved_bytes(block, problem.shape[:2], problem.output_bytes, WRITE_TRANSACTION_BYTES)
    return tile_bytes * _grid_blocks(problem, block)


def scores(problem: Problem, machine: Machine, block: Sides, block_ks: Iterable[int]) -> Iterator[TileScore]:
    """One output tile at each block_K, which changes what it holds on chip but not what it moves."""
    traffic_bytes, grid_blocks = grid_traffic_bytes(problem, block), _grid_blocks(problem, block)
    outputs, longer_side, input_bytes = prod(block), max(block), problem.input_bytes
    for block_k in block_ks:
        arena = BestFitAllocator()
        for side in block:
            arena.allocate(side * block_k * input_bytes)
        registers = 2 * max(outputs, longer_side * block_k) * problem.accum_dtype.bits // 32
        yield rate(block, (block_k,), Demand(traffic_bytes, arena.peak_bytes, registers, grid_blocks), machine)


def sweep(problem: Problem, machine: Machine) -> Walk:
    """Score every tile whose three sides are divisors from 16 up, smallest first, until the limit."""
    ladders = [[side for side in divisors(extent) if side >= MMA_SIDE] for extent in problem.shape]
    blocks = product(*ladders[:2]) if all(ladders) else ()
    every_score = chain.from_iterable(scores(problem, machine, block, ladders[2]) for block in blocks)
    return Walk(list(islice(every_score, SWEEP_LIMIT)), cut_short=prod(map(len, ladders)) > SWEEP_LIMIT)
