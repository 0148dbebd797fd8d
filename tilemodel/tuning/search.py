"""The adviser's search: list the tiles, bound each from below, and work out only those that could still win."""

from bisect import insort
from collections.abc import Iterator
from itertools import product
from math import inf
from typing import NamedTuple

from tilemodel.core.sizes import ceil_div
from tilemodel.hardware import Target
from tilemodel.hardware.targets import VECTOR_BYTES
from tilemodel.hardware.versions import Version
from tilemodel.models.gemm.plan import plan_gemm
from tilemodel.models.gemm.request import usual_accumulator
from tilemodel.models.speed.calibration import CalibratedGpu
from tilemodel.models.speed.rules import time_us
from tilemodel.models.speed.work import Work
from tilemodel.tuning.work import ASYNC_BYTES, BARRIER_BYTES, Config, Matmul, count_work, least_work, runs_alone

SIDES = (16, 32, 64, 128, 256)
# The elements of C that a block of so many threads may hold. From 256 accumulators a thread, they spill.
AREAS_BY_THREADS = {64: (256, 1024), 128: (1024, 128 * 128), 256: (4096, 256 * 128)}
# The stages to try for each depth of a tile, in bytes: block_K is 16 to 128 for 16-bit elements.
STAGES_BY_DEPTH_BYTES = {32: (2,), 64: (2, 3, 4), 128: (2, 3, 4), 256: (2, 3, 4)}


def _sides(size: int) -> list[int]:
    """A side is of no use once half of it would cover the matrix."""
    return [side for side in SIDES if side == SIDES[0] or side < 2 * size]


def tiles(problem: Matmul, target: Target) -> Iterator[tuple[int, int, int]]:
    """Each block_M, block_N and threads whose accumulators stay in registers."""
    # Where TMA cannot load an operand, as many producer threads again may share the registers.
    has_busy_producers = target.has_tma and min(problem.load_bytes) < VECTOR_BYTES
    words = usual_accumulator(problem.dtype).bits // 32
    most_words = 128 * 128 if has_busy_producers else 256 * 128
    for block_m, block_n in product(_sides(problem.m), _sides(problem.n)):
        for threads, (least, most) in AREAS_BY_THREADS.items():
            if least <= block_m * block_n * words <= min(most, most_words):
                yield block_m, block_n, threads


def pipelines(problem: Matmul, block_m: int, block_n: int, target: Target) -> Iterator[tuple[int, int]]:
    """Each block_K and num_stages that fits, and that K is long enough to use."""
    room_bytes = target.smem_per_block_bytes - BARRIER_BYTES * target.has_mbarrier
    # The compiler can crash on a cp.async from a single row of odd length, and such rows gain nothing by a pipeline.
    is_sequential = min(problem[:3]) == 1 and min(problem.load_bytes) < ASYNC_BYTES
    is_alone = runs_alone(problem, target)
    for index, (depth_bytes, stage_counts) in enumerate(STAGES_BY_DEPTH_BYTES.items()):
        block_k = depth_bytes * 8 // problem.dtype.bits
        if index == 0 or block_k < 2 * problem.k:
            most = min(max(ceil_div(problem.k, block_k), 2), room_bytes // ((block_m + block_n) * depth_bytes))
            fitting = [stages for stages in ((0,) if is_sequential else stage_counts) if max(stages, 1) <= most]
            # Fewer stages can only gain by making room for another block.
            yield from ((block_k, stages) for stages in (fitting[-1:] if is_alone else fitting))


def tensor_core_instruction(problem: Matmul, config: Config, target: Target, version: Version) -> str | None:
    """The instruction that the tile's T.gemm gets, if it is a tensor core's, and one that compiles and runs."""
    plan = plan_gemm(problem.tile_gemm(*config[:3], config.threads, target)._replace(version=version))
    return None if plan.fault or plan.instruction == "fma" else plan.instruction


def _loading_us(problem: Matmul, block_m: int, block_n: int, machine: CalibratedGpu) -> float:
    """The quickest bound: the busiest SM must load its blocks' rows of A and columns of B from L2."""
    grid_m, grid_n = ceil_div(problem.m, block_m), ceil_div(problem.n, block_n)
    block_bytes = (problem.m / grid_m + problem.n / grid_n) * problem.k * problem.dtype.bits / 8
    return ceil_div(grid_m * grid_n, machine.peaks.sms) * block_bytes / machine.constants.l2_bytes_per_ns / 1000


class Timed(NamedTuple):
    time_us: float
    config: Config
    work: Work


def fastest(problem: Matmul, machine: CalibratedGpu, version: Version, count: int) -> list[tuple[Timed, str]]:
    """The best `count` tiles, each with the pipeline that suits it best, and with its instruction."""
    peaks, constants, target = machine.peaks, machine.constants, machine.gpu.target

    def timed(config: Config) -> Timed:
        work = count_work(problem, config, peaks)
        return Timed(time_us(work, constants), config, work)

    best: list[tuple[Timed, str]] = []
    for loading_us, tile in sorted((_loading_us(problem, *tile[:2], machine), tile) for tile in tiles(problem, target)):
        to_beat_us = best[count - 1][0].time_us if len(best) >= count else inf
        if loading_us >= to_beat_us:
            break
        if len(best) >= count and time_us(least_work(problem, *tile, peaks), constants) >= to_beat_us:
            continue
        block_m, block_n, threads = tile
        configs = (Config(block_m, block_n, *each, threads) for each in pipelines(problem, block_m, block_n, target))
        for each in sorted(each for each in map(timed, configs) if each.time_us < to_beat_us):
            if instruction := tensor_core_instruction(problem, each.config, target, version):
                insort(best, (each, instruction))
                break
    return best[:count]
