"""The ways in which layout inference fails. The search meets many of these, so text is built only on demand."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

from tilemodel.backends.cuda.layout_inference.gemm_layouts import forced_layout
from tilemodel.core.reasons import Finding
from tilemodel.hardware.targets import WARP_THREADS
from tilemodel.ir.buffers import Buffer
from tilemodel.ir.layout import Layout
from tilemodel.ir.statements import Gemm, Statement
from tilemodel.models.gemm.plan import GemmPlan, plan_gemm

Plans = Mapping[Gemm, GemmPlan]
_THROUGH_SHARED = "pass {name} through shared memory, which any thread can read"


class Failure(Exception):
    """The compiler gives up at `statement`, over `buffer`."""

    code = "layout-conflict"
    message = fix = ""

    def __init__(self, statement: Statement, buffer: Buffer) -> None:
        self.statement, self.buffer = statement, buffer

    @property
    def is_forced(self) -> bool:
        """Whether GEMMs alone lead to it, so that no statement that could not be read would avert it."""
        return False

    def finding(self, plans: Plans) -> Finding:
        shape = "x".join(map(str, self.buffer.shape))
        message, fix = (text.format(name=self.buffer.name, shape=shape) for text in (self.message, self.fix))
        return Finding("error", self.code, message, fix, self.statement.line)


class TwoIndices(Failure):
    code = "fragment-index"
    message = "One parallel loop indexes the fragment {name} in two ways, and a thread holds only its own elements."
    fix = "Keep {name} in shared memory, or split it into one fragment for each index."


class FixedIndex(Failure):
    code = "fragment-index"
    message = "In a parallel loop or a copy, 0 is the only constant that may index the fragment {name}."
    fix = "Keep {name} in shared memory, or make each of its slices a fragment of its own."


class SerialIndex(Failure):
    code = "fragment-index"
    message = "A serial loop inside this parallel one runs along an axis of {name} that is spread over several threads."
    fix = "Make that axis part of the T.Parallel and use a T.reduce, or keep {name} in shared memory."


class StridedIndex(Failure):
    code = "fragment-index"
    message = "This loop skips elements of the fragment {name}, and the compiler cannot deal it to the threads."
    fix = "Keep {name} in shared memory, or load only the elements that the loop needs into it."


class LoadedIndex(Failure):
    code = "fragment-index"
    message = "The fragment {name} is indexed by a value from memory, but a thread holds only some of its elements."
    fix = "Keep {name} in shared memory, or compare the loop's variable with the value and reduce."


class ShiftedIndex(Failure):
    code = "fragment-index"
    message = "This loop reads or writes {name} shifted, rotated or mirrored, which crosses from thread to thread."
    fix = "Keep {name} in shared memory, or shift the index of the other side."


class TornView(Failure):
    code = "fragment-view"
    message = "{name} is viewed as a wider dtype, but the parts of one wide element lie in different threads."
    fix = "View a copy in shared memory, or load the fragment in the wider dtype."


class OddBatch(Failure):
    code = "reduction-batch"
    message = "batch= must divide the number of results of {name} that one thread holds, not the number of all."
    fix = "Use a smaller batch, or leave it out."


class WideReducer(Failure):
    code = "reducer-misuse"
    message = "Its updates leave every thread a share of every element of {name}, which is allowed up to 256 elements."
    fix = "Index {name} by plain variables of the T.Parallel, or reduce a tile at a time."


class NeverLaidOut(Failure):
    code = "fragment-unused"
    message = "Nothing says which threads hold {name}: it is filled, but no copy, GEMM or parallel loop uses it."
    fix = "Remove this line, or put it under the same condition as the code that uses {name}."


class ShallowOperand(Failure):
    message = "K is less than one full mma takes, and the compiler has no layout for so short a B in registers."
    fix = "Keep {name} in shared memory, or double K."


class KeptAxis(Failure):
    code = "reduction-shape"
    message = "{name} keeps the reduced axis, with length 1. The front end accepts that, but layout inference crashes."
    fix = "Allocate {name} without that axis, or use TileLang 0.1.16."


class Uneven(Failure):
    code = "uneven-fragment"
    message = "A loop over the fragment {name} ({shape}) leaves some threads idle in its last round."
    fix = "Pad the loop to a multiple of the threads and test the bound inside it, or keep {name} in shared memory."


class SkewedRows(Failure):
    code = "uneven-fragment"
    message = (
        "The rows of {name} ({shape}) do not line up with the threads that they are dealt to, so the compiler finds "
        "no layout for this reduction."
    )
    fix = "Pad each row of {name} to a power of two, or give each block one row that the threads divide."


class ColumnReduction(Failure):
    code = "column-reduction"
    message = (
        "The compiler cannot reduce {name} across the rows of a GEMM's accumulator: when that is this tall, it fails "
        "to prove which registers hold them."
    )
    fix = "Copy {name} to shared memory and reduce that, reduce the transposed product, or use TileLang 0.1.16."


class OddReduction(Failure):
    code = "reduction-width"
    message = "Threads combine their shares of {name} in pairs, which needs a power of two of them, in whole warps."
    fix = (
        "Make the reduced axis of {name} a power of two, or a multiple of the threads, and the threads a power of two."
    )


class Clash(Failure):
    """`buffer` lies as `held` says, but the statement needs it as `needed` says."""

    def __init__(self, statement: Statement, buffer: Buffer, held: Layout, needed: Layout) -> None:
        super().__init__(statement, buffer)
        self.held, self.needed = held, needed

    @property
    def is_forced(self) -> bool:
        return bool(self.held.origin and self.needed.origin)

    def finding(self, plans: Plans) -> Finding:
        name = self.buffer.name
        gemms = sorted({gemm for gemm in (self.held.origin, self.needed.origin) if gemm}, key=lambda gemm: gemm.line)
        causes = " and ".join(_describe(gemm, plans[gemm]) for gemm in gemms)
        fixes = [_THROUGH_SHARED.format(name=name)]
        if len(gemms) == 2:
            message = f"Two GEMMs want the same values in different threads, and they meet in {name}: {causes}."
            fixes[:0] = _settings_that_agree(plans[gemms[0]], plans[gemms[1]])
        elif not self.held.thread or not self.needed.thread:
            message = (
                f"An element that is used outside T.Parallel, or by a constant index, must be in every thread, "
                f"but {name} is tied to values that are spread over the threads{f': {causes}' if causes else ''}."
            )
        else:
            message = f"The threads that hold {name} are not those that need it here{f': {causes}' if causes else ''}."
        fix = "; or ".join(fixes)
        return Finding("error", self.code, message, f"{fix[0].upper()}{fix[1:]}.", self.statement.line)


def _describe(gemm: Gemm, plan: GemmPlan) -> str:
    if plan.selected == "fma" or plan.warp_partition is None:
        return f"the {plan.selected} on line {gemm.line} deals elements to the threads in turn"
    m_warp, n_warp = plan.warp_partition
    return f"the {plan.selected} on line {gemm.line} sets its warps {m_warp} down by {n_warp} across"


def _settings_that_agree(first: GemmPlan, second: GemmPlan) -> Iterator[str]:
    """Yield the least change under which the first product's accumulator is, as it lies, the second one's A."""
    if second.request.a_scope != "fragment" or second.request.trans_a:
        return
    for threads in range(first.request.threads, 0, -WARP_THREADS):
        producer, consumer = (plan_gemm(p.request._replace(policy="FullRow", threads=threads)) for p in (first, second))
        if producer.works and consumer.works:
            made, wanted = forced_layout(producer, "c"), forced_layout(consumer, "a")
            if made and wanted and (made.thread, made.threads) == (wanted.thread, wanted.threads):
                changes = [f"threads={threads}"] * (threads != first.request.threads)
                if {first.request.policy, second.request.policy} != {"FullRow"}:
                    changes.append("policy=T.GemmWarpPolicy.FullRow on both GEMMs")
                if changes:
                    yield f"use {' and '.join(changes)}, so that each warp keeps whole rows"
                return
