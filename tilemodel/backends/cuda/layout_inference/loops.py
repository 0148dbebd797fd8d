"""The layout of one parallel loop: taken from a fragment that has one, or else planned (src/op/parallel.cc)."""

from __future__ import annotations

from math import gcd

from tilemodel.backends.cuda.layout_inference.failures import (
    BitwiseIndex,
    Clash,
    DiagonalIndex,
    Failure,
    LoadedIndex,
    SerialIndex,
    ShiftedIndex,
    StridedIndex,
    Uneven,
)
from tilemodel.backends.cuda.layout_inference.program import Layouts, Program
from tilemodel.backends.cuda.layout_inference.shifts import scrambled_digits
from tilemodel.backends.cuda.layout_inference.steps import LoopStep, Use, access_of, pushed
from tilemodel.backends.cuda.loop_vectorize import capped_width, copy_as_loop, least_padded_width, vector_width
from tilemodel.core.sizes import MAX_SIZE
from tilemodel.ir.analysis import accesses, has_bit_operation, variables
from tilemodel.ir.expressions import affine_parts
from tilemodel.ir.index_map import IndexMap, Irregular, Skewed, compose, count, element_count
from tilemodel.ir.layout import Layout, fragment, replicated, round_robin
from tilemodel.ir.statements import Copy, Loop, Parallel

Known = list[tuple[Use, Layout]]


def known_uses(step: LoopStep, layouts: Layouts) -> Known:
    """Return the loop's uses of fragments whose layouts can be told."""
    return [(use, layout) for use in step.uses if (layout := layouts.get(use.buffer.storage))]


def deciding_use(step: LoopStep, known: Known) -> tuple[Use, Layout] | None:
    """Return what leaves the loop no choice: the last fragment it writes, or else the first read without copies."""
    source = None
    for use, layout in known:
        if use.writes or (source is None and layout.replicas == 1):
            source = use, layout
    return source if source and (source[0].writes or not all(use.is_constant for use in step.uses)) else None


def following(step: LoopStep, use: Use, layout: Layout) -> Layout:
    """Return the loop's layout if each iteration runs wherever its element of this fragment is."""
    if use.is_common:
        return layout
    if use.is_whole or not layout.thread:
        return fragment(step.extents, layout.thread, layout.threads, layout.origin)
    _check_diagonal(step, use)
    for variable in step.inner_variables:
        inner = access_of(use, {variable: (1, (variable.high or 0) + 1, 1)})
        if inner and _changes_thread(inner, layout):
            raise SerialIndex(step.statement, use.buffer)
    if use.access is None:
        if any(_changes_thread((digit,), layout) for digit in scrambled_digits(step, use)):
            raise _scrambled(step, use)
        for axis in _looked_up_axes(step, use):
            shape = use.buffer.shape
            if _changes_thread(((1, element_count(shape[axis : axis + 1]), element_count(shape[axis + 1 :])),), layout):
                raise LoadedIndex(step.statement, use.buffer)
        raise Irregular
    digits = compose(use.access, layout.thread)
    if count(digits) == count(layout.thread):
        return fragment(step.extents, digits, layout.threads, layout.origin)
    if digits and layout.replicas == 1 and min(stride for _, _, stride in digits) > 1:
        raise StridedIndex(step.statement, use.buffer)
    raise Irregular  # the loop visits only some of the owners


def _scrambled(step: LoopStep, use: Use) -> Failure:
    return (BitwiseIndex if has_bit_operation(*use.indices) else ShiftedIndex)(step.statement, use.buffer)


def _check_diagonal(step: LoopStep, use: Use) -> None:
    if any(use.indices.count(variable) > 1 for variable in step.variables):
        raise DiagonalIndex(step.statement, use.buffer)


def _looked_up_axes(step: LoopStep, use: Use) -> list[int]:
    """The axes whose index each iteration loads from memory."""
    return [
        axis
        for axis, index in enumerate(use.indices)
        if any(not step.variables.keys().isdisjoint(variables(load)) for load in accesses(index))
    ]


def _changes_thread(access: IndexMap, layout: Layout) -> bool:
    try:
        return bool(compose(access, layout.thread))
    except Skewed:
        return True


def serving(use: Use, loop: Layout) -> Layout:
    """Return the layout that puts each element of this fragment wherever the loop uses it."""
    if use.is_common:
        return loop
    if use.is_whole or not loop.thread:
        return fragment(use.buffer.shape, loop.thread, loop.threads, loop.origin)
    if use.access is None:
        raise Irregular
    try:
        return pushed(loop, use.access, use.buffer)
    except Skewed:
        if use.writes:
            raise
        return replicated(use.buffer.shape, loop.threads)


def laid_out(step: LoopStep, use: Use, loop: Layout) -> Layout:
    """Return the layout that a loop gives a fragment that has none yet."""
    _check_diagonal(step, use)
    for index in () if use.is_whole else use.indices:
        terms = affine_parts(index)[0]
        if terms and all(variables(term) & step.variables.keys() and factor > 1 for term, factor in terms.items()):
            raise StridedIndex(step.statement, use.buffer)
    if use.access is None and loop.thread and _looked_up_axes(step, use):
        raise LoadedIndex(step.statement, use.buffer)
    if use.access is None and loop.thread and scrambled_digits(step, use):
        raise _scrambled(step, use)
    return serving(use, loop)


def first_clash(step: LoopStep, loop: Layout, known: Known) -> Clash | None:
    """A thread may read only what it holds, and must write every copy."""
    for use, layout in known:
        try:
            held = following(step, use, layout)
        except (Irregular, StridedIndex):  # that is a failure only for the fragment that the loop follows
            continue
        if not loop.within(held) or (use.writes and not held.within(loop)):
            return Clash(step.statement, use.buffer, layout, loop)
    return None


def spill_bytes(loop: Layout, known: Known) -> int:
    """Return the compiler's charge for fragments that a thread would index by its own number, which spills them."""
    return sum(max(use.buffer.bits // 8, 1) for use, layout in known if _is_indexed_by_thread(use, layout, loop))


def _is_indexed_by_thread(use: Use, layout: Layout, loop: Layout) -> bool:
    try:
        return count(serving(use, loop).thread) > count(layout.thread)
    except Irregular:
        return False


def freely_chosen(program: Program, step: LoopStep, known: Known, widest: int | None) -> Layout:
    """Return the better of a fresh plan and the layout of a fragment that the loop reads."""
    plan = _planned(program, step, known, widest)
    reads = [pair for pair in known if not pair[0].writes]
    if not reads or all(use.is_constant for use in step.uses):
        return _if_even(step, plan)
    inherited = following(step, *max(reads, key=lambda pair: len(pair[0].indices)))
    if first_clash(step, plan, known):
        return inherited
    plan = _if_even(step, plan)
    if first_clash(step, inherited, known):
        return plan
    plan_spills, inherited_spills = bool(spill_bytes(plan, known)), bool(spill_bytes(inherited, known))
    if plan_spills != inherited_spills:
        return inherited if plan_spills else plan
    if plan.within(inherited) != inherited.within(plan):
        return plan if plan.within(inherited) else inherited
    return plan if plan.replicas <= inherited.replicas else inherited


def _if_even(step: LoopStep, plan: Layout) -> Layout:
    """Only a loop that touches no fragment may leave some threads idle in its last round."""
    if step.uses and step.iterations % count(plan.thread):
        raise Uneven(step.statement, max((use.buffer for use in step.uses), key=lambda b: element_count(b.shape)))
    return plan


def _planned(program: Program, step: LoopStep, known: Known, widest: int | None) -> Layout:
    if not step.iterations:
        raise Irregular
    loop = copy_as_loop(step.statement) if isinstance(step.statement, Copy) else step.statement
    width = vector_width(
        loop,
        program.target,
        allow_256_bits=not program.pass_configs.get("tl.disable_vectorize_256"),
        runs={use.buffer: _run_elements(layout) for use, layout in known},
    )
    width, total, asked = min(width, widest or width), _nested_iterations(loop), loop.options.get("coalesced_width")
    if step.uses:
        while width > 1 and (not total or total % (step.threads * width)):
            width //= 2
    elif not asked:
        width = least_padded_width(width, total, step.threads)
    if isinstance(asked, int):
        width = capped_width(width, max(asked, 1))
    return round_robin(step.iterations, width, step.threads)


def _run_elements(layout: Layout) -> int:
    """How many neighbouring elements lie in one thread, or in the same register of neighbouring threads."""
    place, extent, _ = layout.thread[0] if layout.thread else (MAX_SIZE, 1, 1)
    return gcd(place if place > 1 else extent, MAX_SIZE)


def _nested_iterations(loop: Parallel | Loop) -> int:
    """The iterations of a perfect nest. The compiler counts its serial loops too."""
    own = element_count(loop.extents if isinstance(loop, Parallel) else (loop.extent,))
    inner = loop.body[0] if len(loop.body) == 1 else None
    return own * _nested_iterations(inner) if isinstance(inner, Parallel | Loop) else own
