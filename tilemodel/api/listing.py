"""A kernel as it stands after one pass, with what has been decided so far as comments."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from tilemodel.backends.cuda.lowered import LoweredKernel
from tilemodel.backends.cuda.pipeline import PASSES, lower
from tilemodel.backends.cuda.tiles import kind_of
from tilemodel.core.errors import InputError, choose
from tilemodel.core.report import Code, Record, Report
from tilemodel.hardware import Target
from tilemodel.hardware.versions import Version
from tilemodel.ir.buffers import Buffer
from tilemodel.ir.printer import Remarks, format_kernel
from tilemodel.ir.statements import Kernel, Statement, Unresolved
from tilemodel.ir.tree import Phase, descend


@dataclass(frozen=True)
class Listing(Record):
    """The text of each launch in a function, as it stands `after` one pass."""

    function: str
    target: Target
    after: str
    text: str

    def report(self) -> Report:
        return Report(f"{self.function} on {self.target}, after {self.after}", [Code(self.text)])


def list_kernels(name: str, kernels: Sequence[Kernel], after: str, target: Target, version: Version) -> Listing:
    after = choose("pass", after, PASSES)
    if target.kind == "ascend" or any(kernel.dialect == "ascend" for kernel in kernels):
        raise InputError("only the CUDA passes can be listed, and this is for Ascend")
    lowered = [lower(kernel, target, version, stop_after=after) for kernel in kernels]
    texts = [format_kernel(each.kernel, each.body, each.launch_threads, _remarks(each)) for each in lowered]
    return Listing(name, target, after, "\n\n".join(texts))


def _remarks(lowered: LoweredKernel) -> Remarks:
    said: defaultdict[Statement | Buffer, list[str]] = defaultdict(list)
    for buffer, versions in lowered.versions.items():
        said[buffer] += [f"{versions} versions"] * (versions > 1)
    for buffer, tile in lowered.tiles.items():
        said[buffer].append(f"{tile.swizzle_bytes} B swizzle" if tile.swizzle_bytes else f"{kind_of(tile)} layout")
    for buffer, placed in lowered.placement.buffers.items():
        end = (placed.offset or 0) + placed.total_bytes
        said[buffer].append("static" if placed.offset is None else f"bytes {placed.offset:,} to {end:,}")
    peeled, first = set(), lowered.producer.threads
    roles = {"producer": range(first), "consumer": range(first, first + lowered.kernel.thread_extents[0])}
    for node in descend(lowered.body):
        if type(phase := node.statement) is Phase and phase.name in roles:
            said[phase].append(f"threads {roles[phase.name][0]} to {roles[phase.name][-1]}")
        elif node.trips is not None or node.values:
            peeled.add(node.statement)
    for loop, schedule in lowered.loops.items():
        said[loop].append(schedule.kind)
        for slot in schedule.slots if schedule.kind == "pipelined" else ():
            if slot.node.statement not in peeled:  # once the loop is rewritten, its text shows the schedule
                said[slot.node.statement].append(f"stage {slot.stage}, order {slot.order}")
    for gemm, plan in lowered.gemms.items():
        warps = " on {} x {} warps".format(*plan.warp_partition) if plan.warp_partition else ""
        said[gemm].append(plan.instruction + warps)
    for statement, transfer in lowered.transfers.items():
        said[statement].append(transfer.instruction)
    for gap in lowered.every(Unresolved):
        said[gap].append(gap.cause)
    return {subject: ", ".join(remarks) for subject, remarks in said.items()}
