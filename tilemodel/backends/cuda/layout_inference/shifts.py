"""Indices that are offset, rotated, mirrored or clamped. An index map has no constant term, so these are judged here.

The compiler must invert a loop's layout to give each thread its iterations. Its inverse leaves constants out, and it
refuses the result if that changes any coordinate (`InverseWithLevel`, src/layout/layout.cc:1100).
"""

from __future__ import annotations

from math import gcd

from tilemodel.backends.cuda.layout_inference.steps import LoopStep, Use
from tilemodel.ir.analysis import subexpressions, variables
from tilemodel.ir.expressions import Index, Op, affine_parts
from tilemodel.ir.index_map import Digit, Skewed, compose, count, element_count, evaluate, invert
from tilemodel.ir.layout import Layout

_NOT_INVERTIBLE = ("min", "max", "bitwise", "shift")


def _axes(use: Use) -> list[tuple[Index, int, int]]:
    """Each index, with the length of its axis and the elements between neighbours along it."""
    shape = use.buffer.shape
    return [
        (index, element_count(shape[axis : axis + 1]), element_count(shape[axis + 1 :]))
        for axis, index in enumerate(use.indices)
    ]


def scrambled_digits(step: LoopStep, use: Use) -> list[Digit]:
    """The digits of an element's number that the index rotates, flips or clamps."""
    found = []
    for index, length, stride in _axes(use):
        for part in subexpressions(index):
            if type(part) is not Op or part.accesses or step.variables.keys().isdisjoint(variables(part)):
                continue
            if part.name.startswith(_NOT_INVERTIBLE):
                found.append((1, length, stride))
            elif part.name == "floormod" and isinstance(period := part.args[1], int) and period > 0:
                fixed = gcd(affine_parts(part.args[0])[1], period)  # type: ignore[arg-type]
                found.append((1, period // fixed, fixed * stride))
    return [digit for digit in found if digit[1] > 1]


def moves_threads(step: LoopStep, use: Use, layout: Layout) -> bool:
    """Whether an offset or a mirror sends iterations to other threads than the plain index would."""
    return bool(use.access and (evaluate(layout.thread, _offset(use)) or is_torn(step, use, layout)))


def starts_inside_rows(step: LoopStep, use: Use) -> bool:
    """Whether the loop takes, from each of several rows, a part that is not at the row's start."""
    spans_rows = False
    for index, length, _ in _axes(use):
        terms, constant = affine_parts(index)
        own = [term for term in terms if term in step.variables]
        is_part = len(own) == 1 and terms[own[0]] == 1 and step.variables[own[0]][1] < length
        if spans_rows and is_part and (constant or len(terms) > 1):
            return True
        spans_rows |= bool(own)
    return False


def leaves_holes(use: Use, layout: Layout) -> bool:
    """Whether the threads that the loop reaches are not one run, so that they cannot be numbered."""
    try:
        reached = invert(compose(use.access or (), layout.thread))
    except Skewed:
        return True
    return count(reached) < max((place * extent for place, extent, _ in reached), default=1)


def mixes_mirror(step: LoopStep, use: Use, layout: Layout) -> bool:
    """Whether the thread's number divides a mirrored index, or adds another index to it."""
    for index, length, stride in _axes(use):
        if any(factor < 0 and term in step.variables for term, factor in affine_parts(index)[0].items()):
            spans, end = [(place, place * extent) for place, extent, _ in layout.thread], stride * length
            is_used = any(low < end and high > stride for low, high in spans)
            if is_used and any(low != stride or high > end for low, high in spans):
                return True
    return False


def is_torn(step: LoopStep, use: Use, layout: Layout) -> bool:
    """Whether the offset carries across the edge of a thread's digit, or a mirror cannot be undone."""
    if mixes_mirror(step, use, layout):
        return True
    offset, elements = _offset(use), element_count(use.buffer.shape)
    edges = {edge for place, extent, _ in layout.thread for edge in (place, place * extent) if edge < elements}
    return any(offset % edge and offset % edge + _reach(use, edge) >= edge for edge in edges)


def _offset(use: Use) -> int:
    """The constant in the element's number. That of a mirrored index only undoes its sign."""
    parts = ((affine_parts(index), stride) for index, _, stride in _axes(use))
    return sum(constant * stride for (terms, constant), stride in parts if min(terms.values(), default=0) >= 0)


def _reach(use: Use, edge: int) -> int:
    """The most that the loop's variables add below `edge`."""
    return sum(min(extent - 1, (edge - 1) // stride) * stride for _, extent, stride in use.access or ())
