"""Which threads hold each element of a fragment, or run each iteration of a loop."""

from __future__ import annotations

from dataclasses import dataclass

from tilemodel.ir.index_map import Digit, IndexMap, compose, count, invert, joined
from tilemodel.ir.statements import Gemm


@dataclass(slots=True)
class Ownership:
    """`digits` send an element's flat index to a thread. Whatever they leave open of `threads` holds copies of it.

    A layout that a GEMM chose keeps that GEMM as its `origin` wherever it spreads, and its `role` while unchanged.
    """

    digits: IndexMap
    threads: int
    origin: Gemm | None = None
    role: str | None = None

    @property
    def replicas(self) -> int:
        return self.threads // count(self.digits)

    @property
    def run(self) -> int:
        """How many neighbouring elements lie in one thread, or in the same register of neighbouring threads."""
        place, extent, _ = self.digits[0] if self.digits else (1 << 31, 1, 1)
        length = place if place > 1 else extent
        return length & -length

    def slots(self, elements: int) -> int:
        """Return how many of `elements` each thread holds."""
        return -(-elements // count(self.digits))

    def pushed(self, access: IndexMap) -> Ownership:
        """Return the layout of a fragment whose every element is in all the threads that access it under this loop."""
        return Ownership(compose(invert(access), self.digits), self.threads, self.origin)

    def within(self, other: Ownership) -> bool:
        """Whether each thread that holds something here holds it in `other` too."""
        if not other.digits:
            return True
        if self.threads > other.threads:
            return False
        return self.digits == other.digits or all(_has(self.digits, digit) for digit in other.digits)


def _has(digits: IndexMap, part: Digit) -> bool:
    low, length, step = part
    return any(
        low % place == 0 and place * extent % (low * length) == 0 and stride * low == step * place
        for place, extent, stride in digits
    )


def everywhere(threads: int) -> Ownership:
    """Return the layout in which every thread holds every element."""
    return Ownership((), threads)


def round_robin(elements: int, width: int, threads: int) -> Ownership:
    """Return the layout that deals `width` elements to each thread in turn; spare threads hold copies."""
    owners = max(min(threads, elements // width), 1)
    return Ownership(joined([(width, owners, 1)]), threads // owners * owners)
