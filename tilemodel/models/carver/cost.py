"""What one tile costs: traffic, shared memory, registers, and from those its waves and its priority."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import prod
from typing import NamedTuple

from tilemodel.core.report import EXIT_FINE, EXIT_REFUSED, Record, Report, Table
from tilemodel.core.sizes import ceil_div, format_shape, round_up
from tilemodel.models.carver.loops import Loops, Sides, clip, contiguous_run
from tilemodel.models.carver.problem import Machine, Problem

# Carver takes these to be the same on every NVIDIA GPU (arch/cuda.py:157-162).
READ_TRANSACTION_BYTES = 128
WRITE_TRANSACTION_BYTES = 32
REGISTERS_PER_SM = 65536
SM_PARTITIONS = 4
SMEM_CAPS_PER_SM = 2
SMEM_ALIGNMENT_BYTES = 32

LIMITS = {"smem": "shared memory", "regs": "registers", "partition": f"the {SM_PARTITIONS} partitions of an SM"}


@dataclass(frozen=True, slots=True)
class TileScore(Record):
    """One tile's cost. `limit` names what rejected it, or else what caps its blocks per SM.

    Figures that come after the rejecting test are None. Traffic is one tile's, but the whole grid's under `textbook`.
    """

    block: Sides
    rstep: Sides
    traffic_bytes: float
    smem_bytes: int
    limit: str
    registers: int | None = None
    grid_blocks: int | None = None
    blocks_per_sm: int | None = None
    waves: int | None = None
    priority: float | None = None
    shape_valid: bool = False

    _derived = ("valid", "reason")

    @property
    def valid(self) -> bool:
        """Whether the tile is within the caps on shared memory and registers."""
        return self.priority is not None

    @property
    def exit_status(self) -> int:
        return EXIT_FINE if self.shape_valid else EXIT_REFUSED

    @property
    def reason(self) -> str:
        if not self.valid:
            return f"Rejected: over the cap on {LIMITS[self.limit]}."
        if not self.shape_valid:
            return "Within the caps, but no hint: tensor cores need sides of at least 16 that divide M and N."
        return f"Blocks per SM are limited by {LIMITS[self.limit]}."

    def report(self) -> Report:
        columns = ("traffic bytes", "smem bytes", "registers", "blocks", "blocks/SM", "waves", "priority")
        costs = (self.smem_bytes, self.registers, self.grid_blocks, self.blocks_per_sm, self.waves)
        row = (round(self.traffic_bytes), *costs, self.priority and round(self.priority))
        step = f", rstep {format_shape(self.rstep)}" if self.rstep else ""
        return Report(f"Tile {format_shape(self.block)}{step}", [Table(columns, [row]), self.reason])


class Demand(NamedTuple):
    """What a tile asks of the GPU. Carver and the textbook model count these differently, and agree from there on."""

    traffic_bytes: float
    smem_bytes: int
    registers: int
    grid_blocks: int


def rate(block: Sides, rstep: Sides, demand: Demand, machine: Machine, shape_valid: bool = True) -> TileScore:
    """Apply the two caps, then count waves (default.py:556-573). The lowest priority is best (default.py:111)."""
    traffic_bytes, smem_bytes, registers, grid_blocks = demand
    if smem_bytes > machine.smem_cap_bytes:
        return TileScore(block, rstep, traffic_bytes, smem_bytes, "smem")
    if registers > REGISTERS_PER_SM:
        return TileScore(block, rstep, traffic_bytes, smem_bytes, "regs", registers, grid_blocks)
    by_smem = SMEM_CAPS_PER_SM * machine.smem_cap_bytes // (smem_bytes or 1)
    by_registers = REGISTERS_PER_SM // (registers or 1)
    resident = min(by_smem, by_registers, SM_PARTITIONS)
    limit = "smem" if resident == by_smem else "regs" if resident == by_registers else "partition"
    waves = ceil_div(grid_blocks, resident * machine.sms)
    priority = (traffic_bytes + 1) * waves
    return TileScore(
        block, rstep, traffic_bytes, smem_bytes, limit, registers, grid_blocks, resident, waves, priority, shape_valid
    )


def moved_elements(box: Sequence[int], shape: Sides, transaction_elements: int) -> float:
    """Elements that memory moves to deliver `box`: a run shorter than a transaction still pays for all of it."""
    return transaction_elements * prod(box) / min(transaction_elements, contiguous_run(box, shape))


def moved_bytes(box: Sequence[int], shape: Sides, element_bytes: int, transaction_bytes: int) -> float:
    return moved_elements(box, shape, transaction_bytes // element_bytes) * element_bytes


MMA_SIDE = 16  # the one tensor-core tile that carver knows is 16x16x16


class Costing(NamedTuple):
    """The real carver's costs for the tiles of one problem on one GPU."""

    problem: Problem
    loops: Loops
    machine: Machine
    use_tc: bool
    stages: int

    def read_boxes(self, sides: Sides) -> list[list[int]]:
        """Each input's box as traffic counts it. Under tensor cores it is read from a copy, and is not clipped."""
        if self.use_tc:
            return [operand.box(sides) for operand in self.loops.inputs]
        return [clip(operand.box(sides), operand.shape) for operand in self.loops.inputs]

    def written_box(self, block: Sides) -> list[int]:
        """The output's box as traffic counts it: clipped, by mistake, to the shape of A (node.py:388)."""
        return clip(block, self.loops.inputs[0].shape)

    def traffic_bytes(self, block: Sides) -> float:
        """What one tile reads over the whole reduction, and then writes (default.py:398-432)."""
        loops, total = self.loops, 0.0
        for operand, box in zip(loops.inputs, self.read_boxes(block + loops.reduce), strict=True):
            total += moved_bytes(box, operand.shape, loops.input_bytes, READ_TRANSACTION_BYTES)
        written = self.written_box(block)
        return total + moved_bytes(written, loops.output_shape, loops.output_bytes, WRITE_TRANSACTION_BYTES)

    def staged_sides(self, block: Sides, rstep: Sides) -> Sides:
        """The sides, along every loop, of one step of the reduction."""
        return (*block, *map(min, rstep, self.loops.reduce))

    def stage_bytes(self, block: Sides, rstep: Sides) -> int:
        """Shared memory for one step of every input (node.py:447-495). An elementwise operator stages nothing."""
        if self.problem.op == "elementwise":
            return 0
        sides, total = self.staged_sides(block, rstep), 0
        for operand in self.loops.inputs:
            total += round_up(prod(operand.box(sides)) * self.loops.input_bytes, SMEM_ALIGNMENT_BYTES)
        return total

    def accepts_shape(self, block: Sides) -> bool:
        """Tensor cores need sides of at least 16 that divide the problem's (tensorcore.py:213-227)."""
        if not self.use_tc:
            return True
        (block_m, block_n), (m, n) = block, self.loops.space
        return block_m >= MMA_SIDE and block_n >= MMA_SIDE and m % block_m == 0 and n % block_n == 0

    def score(self, block: Sides, rstep: Sides) -> TileScore:
        demand = Demand(
            traffic_bytes=self.traffic_bytes(block),
            smem_bytes=self.stage_bytes(block, rstep) * self.stages,
            registers=2 * prod(block) * self.problem.out_dtype.bits // 32,  # of the output, not of the accumulator
            grid_blocks=prod(map(ceil_div, self.loops.space, block)),
        )
        return rate(block, rstep, demand, self.machine, self.accepts_shape(block))
