"""The ways in which layout inference fails. The search meets many of these, so text is built only on demand."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

from tilemodel.backends.cuda.layout_inference.gemm_layouts import forced_layout
from tilemodel.core.reasons import Finding
from tilemodel.hardware.targets import WARP_THREADS
from tilemodel.ir.buffers import FRAGMENT, Buffer
from tilemodel.ir.index_map import element_count
from tilemodel.ir.layout import Layout
from tilemodel.ir.statements import Gemm, Statement
from tilemodel.ir.tree import buffers_in
from tilemodel.models.gemm.plan import GemmPlan, plan_gemm

Plans = Mapping[Gemm, GemmPlan]
_NEUTRAL = "with values that leave the result alone (0 for a sum, -inf for a maximum)"


class Failure(Exception):
    """The compiler gives up at `statement`, over `buffer`."""

    code = "layout-conflict"
    message = fix = ""
    staged: tuple[str, str] | None = None  # the message and the fix, if the author's buffer is in shared memory

    def __init__(self, statement: Statement, buffer: Buffer) -> None:
        self.statement, self.buffer = statement, buffer

    @property
    def is_forced(self) -> bool:
        """Whether GEMMs alone lead to it, so that no statement that could not be read would avert it."""
        return False

    def culprit(self) -> Buffer:
        return self.buffer

    def finding(self, plans: Plans) -> Finding:
        """A fragment that T.reduce makes for a shared tile goes by that tile's name."""
        buffer = self.culprit()
        tile, shape = (buffer.options or {}).get("stages"), "x".join(map(str, buffer.shape))
        texts = (tile and self.staged) or (self.message, self.fix)
        message, fix = (text.format(name=(tile or buffer).name, shape=shape) for text in texts)
        return Finding("error", self.code, message, fix, self.statement.line)


class TwoIndices(Failure):
    code = "fragment-index"
    message = "One parallel loop indexes the fragment {name} in two ways, and a thread holds only its own elements."
    fix = "Keep {name} in shared memory, or split it into one fragment for each index."


class FixedIndex(Failure):
    code = "fragment-index"
    message = "In a parallel loop, a copy or a lone store, 0 is the only constant that may index the fragment {name}."
    fix = "Keep {name} in shared memory, or make each of its slices a fragment of its own."


class SerialIndex(Failure):
    code = "fragment-index"
    message = "A serial loop inside this parallel one runs along an axis of {name} that is spread over several threads."
    fix = "Make that axis part of the T.Parallel and use a T.reduce, or keep {name} in shared memory."


class StridedIndex(Failure):
    code = "fragment-index"
    message = "This loop skips elements of the fragment {name}, and the compiler cannot deal it to the threads."
    fix = "Keep {name} in shared memory, or load only the elements that the loop needs into it."


class DiagonalIndex(StridedIndex):
    message = (
        "This loop runs along the diagonal of the fragment {name}, and the compiler cannot deal it to the threads."
    )
    fix = "Keep {name} in shared memory, or loop over all of it and test i == j."


class PartOfViewed(StridedIndex):
    code = "fragment-view"
    message = "This line gives {name} a layout of its own shape, not the fragment's, and no view of {name} fits that."
    fix = "Cover all of {name} here, and test the index; or view a copy in shared memory."


class LoadedIndex(Failure):
    code = "fragment-index"
    message = "The fragment {name} is indexed by a value from memory, but a thread holds only some of its elements."
    fix = "Keep {name} in shared memory, or compare the loop's variable with the value and reduce."


class ShiftedIndex(Failure):
    code = "fragment-index"
    message = "This loop reads or writes {name} shifted, rotated or mirrored, which crosses from thread to thread."
    fix = "Keep {name} in shared memory, or shift the index of the other side."


class BitwiseIndex(Failure):
    code = "fragment-index"
    message = "The index of the fragment {name} has a bit operation, which the compiler cannot invert."
    fix = "Write `>>`, `<<` and `&` as `//`, `*` and `%`, or keep {name} in shared memory."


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
    message = "Nothing says which threads hold {name}: no copy, GEMM or parallel loop uses it."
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
    staged = (
        "T.reduce passes {name} ({shape}) through a fragment, and its elements do not divide among the threads.",
        f"Pad {{name}} to a multiple of the threads, {_NEUTRAL}.",
    )


class SkewedRows(Failure):
    code = "uneven-fragment"
    message = (
        "The rows of {name} ({shape}) do not line up with the threads that they are dealt to, so the compiler finds "
        "no layout for this reduction."
    )
    fix = f"Pad each row of {{name}} to a power of two, {_NEUTRAL}; or give each block one row that the threads divide."

    def culprit(self) -> Buffer:
        """A reducer has no rows of its own: they are those of the largest thing that its loop reads."""
        read = buffers_in([self.statement])[0]
        held = [buffer for buffer in read if not buffer.is_reducer] if self.buffer.is_reducer else []
        return max(held, key=lambda buffer: element_count(buffer.shape), default=self.buffer)


class ColumnReduction(Failure):
    code = "column-reduction"
    message = (
        "The compiler cannot reduce {name} across the rows of a GEMM's accumulator: when that is this tall, it fails "
        "to prove which registers hold them."
    )
    fix = "Copy {name} to shared memory and reduce that, reduce the transposed product, or use TileLang 0.1.16."


class RowReduction(ColumnReduction):
    message = (
        "The compiler cannot reduce {name} along the rows of a GEMM's accumulator: when this many warps share each "
        "row, it fails to prove which registers hold it."
    )
    fix = "Give the GEMM policy=T.GemmWarpPolicy.FullRow, use fewer threads, or use TileLang 0.1.16."


class OddReduction(Failure):
    code = "reduction-width"
    message = "Threads combine their shares of {name} in pairs, which needs a power of two of them, in whole warps."
    fix = (
        "Make the reduced axis of {name} a power of two, or a multiple of the threads, and the threads a power of two."
    )


class NarrowReduction(Failure):
    code = "reduction-width"
    message = "Only some of the block's threads reach this reduction, but {name} is spread over more of them."
    fix = "Move the reduction out of the test of the thread's index, or keep every use of {name} inside it."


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
        sides = {layout.origin: _operand(layout, plans) for layout in (self.held, self.needed) if layout.origin}
        causes = ", but ".join(_describe(gemm, plans[gemm], sides[gemm]) for gemm in gemms)
        fixes = [_through_shared(self.buffer, sides, plans)]
        if len(gemms) == 2:
            message = f"Two GEMMs want the same values in different threads: {causes}."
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


def _operand(layout: Layout, plans: Plans) -> str:
    """Which of its GEMM's operands a layout is that of. Whatever is derived from one is put down to the accumulator."""
    gemm = layout.origin
    for operand in "cab":
        forced = forced_layout(plans[gemm], operand) if getattr(gemm, operand).buffer.scope == FRAGMENT else None
        if forced and forced.thread == layout.thread:
            return operand
    return "c"


def _through_shared(buffer: Buffer, sides: Mapping[Gemm, str], plans: Plans) -> str:
    """An operand may live in shared memory, and an accumulator may not."""
    for gemm, operand in sides.items():
        if operand != "c" and all(getattr(gemm, operand).buffer is not other.c.buffer for other in plans):
            return f"allocate {getattr(gemm, operand).buffer.name} with T.alloc_shared, which any thread can read"
    return f"pass the values of {buffer.name} through a tile in shared memory, which any thread can read"


def _describe(gemm: Gemm, plan: GemmPlan, operand: str) -> str:
    if plan.selected == "fma" or plan.warp_partition is None:
        return f"the {plan.selected} on line {gemm.line} deals elements to the threads in turn"
    m_warp, n_warp = plan.warp_partition
    subject, name = f"the {plan.selected} on line {gemm.line}", getattr(gemm, operand).buffer.name
    if operand == "c":
        rows, columns = plan.request.m // m_warp, plan.request.n // n_warp
        return f"{subject} sets its warps {m_warp} down by {n_warp} across, so each holds {rows}x{columns} of {name}"
    share = f"{plan.request.m // m_warp} whole rows" if operand == "a" else f"{plan.request.n // n_warp} whole columns"
    return f"{subject} needs {share} of {name} in each warp"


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
