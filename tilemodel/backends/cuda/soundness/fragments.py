"""Fragments whose layout does not serve every statement that uses them, though layout inference accepts it."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from tilemodel.backends.cuda.accesses.sites import is_memory
from tilemodel.backends.cuda.layout_inference.steps import LoopStep, ReduceStep, Step, Use
from tilemodel.backends.cuda.lowered import LoweredKernel
from tilemodel.core.reasons import Finding
from tilemodel.hardware.targets import VECTOR_BITS
from tilemodel.ir.analysis import accesses, variables
from tilemodel.ir.buffers import Buffer
from tilemodel.ir.expressions import affine_parts
from tilemodel.ir.index_map import element_count
from tilemodel.ir.statements import Store
from tilemodel.ir.tree import buffers_in

Users = dict[Buffer, list[Step]]


def check_fragments(lowered: LoweredKernel) -> Iterator[Finding]:
    for store, fragment in lowered.fragments.walks:
        if _is_spread(fragment, lowered) and not _is_uniform_fill(store, fragment):
            message = (
                f"{fragment.name} is spread over the threads, and this line indexes it outside a T.Parallel. Every "
                "thread up to the element's owner runs the line, each on its own registers."
            )
            fix = f"Make the loop a T.Parallel, or if its order matters, keep {fragment.name} in shared memory."
            yield Finding("error", "fragment-serial", message, fix, store.line)
    steps, checked = lowered.fragments.steps, set[Buffer]()
    parts = [(step, use) for step in steps if type(step) is LoopStep for use in step.uses if _sets_layout(step, use)]
    users = _users(steps) if parts else {}
    for step, use in sorted(parts, key=lambda part: part[0].iterations):
        if use.buffer not in checked and _was_searched(step, use.buffer, lowered):
            yield from _check_part(step, use.buffer, users, checked)


def _users(steps: Sequence[Step]) -> Users:
    users: Users = defaultdict(list)
    for step in steps:
        sides = (step.source, step.destination) if type(step) is ReduceStep else ()
        for buffer in [use.buffer for use in step.uses] if type(step) is LoopStep else sides:
            users[buffer].append(step)
    return users


def _is_spread(fragment: Buffer, lowered: LoweredKernel) -> bool:
    layout = lowered.fragments.layouts.get(fragment.storage)
    return bool(layout and layout.thread and layout.replicas == 1)


def _was_searched(step: LoopStep, fragment: Buffer, lowered: LoweredKernel) -> bool:
    """Whether no GEMM, annotation or use outside a T.Parallel has fixed the layout."""
    layout = lowered.fragments.layouts.get(fragment.storage)
    is_fixed = step.statement in lowered.fragments.forced or bool(layout and layout.origin)
    return not is_fixed and (layout is None or _is_spread(fragment, lowered))


def _is_uniform_fill(store: Store, fragment: Buffer) -> bool:
    """Writing one value everywhere comes out right, whichever threads do it."""
    counters = variables(*store.indices)
    is_uniform = not accesses(store.value) and all(v.kind != "let" for v in variables(store.value))
    return store.buffer is fragment and is_uniform and counters.isdisjoint(variables(store.value))


def _sets_layout(step: LoopStep, use: Use) -> bool:
    """Whether a loop over a part of a fragment, if it chooses first, leaves the rest with no registers.

    From the origin, the fragment takes the loop's own layout, shape included. From a later row, the loop's formula is
    extended, which goes wrong if it does not wrap around the threads (src/op/parallel.cc, CompleteBufferFragment).
    """
    if use.is_whole or not 0 < step.iterations < element_count(use.buffer.shape) or 1 in step.extents:
        return False
    terms, offsets = zip(*map(affine_parts, use.indices), strict=True)
    counters = sorted(step.variables, key=lambda counter: -step.variables[counter][0])
    if step.iterations % step.threads or list(terms) != [{counter: 1} for counter in counters]:
        return False
    is_one_round = step.iterations * use.buffer.bits <= step.threads * VECTOR_BITS
    return not any(offsets[1:]) and (not offsets[0] or is_one_round)


def _check_part(part: LoopStep, fragment: Buffer, users: Users, checked: set[Buffer]) -> Iterator[Finding]:
    """That attempt needs the fewest registers, so it wins. It matters if a larger loop's work is then used."""
    group, victims = [fragment], []
    checked.add(fragment)
    for buffer in group:
        for step in users[buffer]:
            if type(step) is ReduceStep and step.destination is buffer:
                return  # its layout comes from the reduction
            if type(step) is not LoopStep:
                victims.append(step)
            elif step.iterations > part.iterations:
                victims += [step] * _has_effect(step)
                tied = [use.buffer for use in step.uses if use.is_whole and use.buffer not in checked]
                group += tied
                checked.update(tied)
    if victims:
        message = (
            f"This line covers {part.iterations:,} of the {element_count(fragment.shape):,} elements of "
            f"{fragment.name}, and the compiler lays the whole fragment out from it. The other elements get no "
            f"registers, so line {victims[0].statement.line} leaves them out."
        )
        fix = f"Loop over all of {fragment.name} and test the index inside, or keep {fragment.name} in shared memory."
        yield Finding("error", "fragment-part", message, fix, part.statement.line)


def _has_effect(step: LoopStep) -> bool:
    return bool(step.updates) or any(map(is_memory, buffers_in([step.statement])[1]))
