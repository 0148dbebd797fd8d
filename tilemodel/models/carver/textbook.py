"""The textbook model of a tiled matmul: the whole grid's traffic times its waves, over every dividing tile.

It shares carver's transactions, caps and priority. It differs in counting traffic for the grid rather than for one
tile, in charging registers for the accumulator, in keeping one stage, and in trying every block_K.
"""

from itertools import islice, product
from math import prod

from tilemodel.core.sizes import KIB, ceil_div, divisors, round_up
from tilemodel.models.carver import rules
from tilemodel.models.carver.problem import CarverGpu, Operator, Sides, input_axes
from tilemodel.models.carver.rules import Score, Walk

SMEM_CAP_BYTES = 227 * KIB  # an H100's opt-in limit
SWEEP_LIMIT = 4000


def score(problem: Operator, gpu: CarverGpu, block: Sides, rstep: Sides) -> Score:
    (block_k,) = rstep
    sides, tile_bytes = (*block, problem.shape[2]), 0.0
    for rows, columns in input_axes(problem).values():
        box, shape = (sides[rows], sides[columns]), (problem.shape[rows], problem.shape[columns])
        tile_bytes += rules.moved_bytes(box, shape, problem.input_bytes, rules.READ_TRANSACTION_BYTES)
    tile_bytes += rules.moved_bytes(block, problem.shape[:2], problem.output_bytes, rules.WRITE_TRANSACTION_BYTES)
    blocks = prod(map(ceil_div, problem.shape, block))
    smem = sum(round_up(side * block_k * problem.input_bytes, rules.SMEM_ALIGNMENT_BYTES) for side in block)
    registers = rules.registers_for(max(prod(block), max(block) * block_k), problem.accum_dtype.bits)
    traffic = tile_bytes * blocks
    return rules.rate(gpu, block, rstep, traffic=traffic, smem=smem, registers=registers, blocks=blocks, usable=True)


def sweep(problem: Operator, gpu: CarverGpu) -> Walk:
    """Score every tile whose three sides are divisors from 16 up, smallest first, until the limit."""
    ladders = [[side for side in divisors(extent) if side >= rules.MMA_SIDE] for extent in problem.shape]
    scores = tuple(score(problem, gpu, (m, n), (k,)) for m, n, k in islice(product(*ladders), SWEEP_LIMIT))
    return Walk(scores, cut_short=prod(map(len, ladders)) > SWEEP_LIMIT)
