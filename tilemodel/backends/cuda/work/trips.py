"""How often a statement runs: trip counts and conditions, worked out on a sample of the blocks and iterations."""

from collections.abc import Iterator
from contextlib import suppress

from tilemodel.backends.cuda.accesses.warp import TYPICAL_SIZE
from tilemodel.core.sizes import ceil_div
from tilemodel.ir.analysis import subexpressions
from tilemodel.ir.arithmetic import ON_NUMBERS
from tilemodel.ir.buffers import Load, Region
from tilemodel.ir.expressions import Affine, Expr, Op, Value, Var
from tilemodel.ir.statements import If, Loop
from tilemodel.ir.tree import build

_SAMPLES = 16
_STRIDES = (1, 7, 11, 5)  # each variable takes its sampled values in another order


class FromData(Exception):
    """A value rests on what is in memory."""


class Sampler:
    """Gives expressions numbers, and notes what it had to assume."""

    def __init__(self) -> None:
        self.assumptions: dict[str, None] = {}
        self._trips: dict[Loop, tuple[float, float]] = {}

    def assume(self, sentence: str) -> None:
        self.assumptions[sentence] = None

    def size(self, value: Value) -> int:
        """The mean of an extent, and at least 1."""
        if isinstance(value, int):
            return max(value, 1)
        samples = self._samples(value, guesses=True)
        return max(round(sum(samples) / len(samples)), 1)

    def values_of(self, counter: Var) -> int:
        last = counter.high if counter.last is None else counter.last
        return self.size((last or 0) + 1 - (counter.low or 0))

    def extents_inside(self, region: Region) -> list[float]:
        """The mean extents of a tile, less what hangs over its tensor's edge."""
        sides = zip(map(self.size, region.extents), map(self.size, region.buffer.shape), strict=False)
        return [side / ceil_div(side, extent) for extent, side in sides]

    def trips(self, loop: Loop) -> tuple[float, float]:
        """The mean and the most."""
        if loop not in self._trips:
            self._trips[loop] = self._count_trips(loop)
        return self._trips[loop]

    def _count_trips(self, loop: Loop) -> tuple[float, float]:
        try:
            samples = [max(each, 0) for each in self._samples(loop.extent, guesses=False)]
        except FromData:
            count = min(self.size(loop.extent), *self._room(loop), TYPICAL_SIZE)
            self.assume(f"The trip count at line {loop.line} comes from data, and is taken to be {count:,}.")
            return count, count
        return sum(samples) / len(samples), max(samples)

    def chances(self, branch: If) -> tuple[float, float]:
        """Of the body, and of the `else`. Where threads part ways, the block runs both."""
        if any(type(part) is Var and part.kind == "thread" for part in leaves(branch.condition)):
            return 1, 1
        try:
            samples = self._samples(branch.condition, guesses=False)
        except FromData:
            often = "half of the time" if branch.orelse else "always"
            self.assume(f"The condition at line {branch.line} comes from data, and is taken to hold {often}.")
            return (0.5, 0.5) if branch.orelse else (1, 0)
        chance = sum(map(bool, samples)) / len(samples)
        return chance, 1 - chance

    def _room(self, loop: Loop) -> Iterator[int]:
        """The trips after which the loop would walk off each tensor."""
        for region in (region for node in build(loop.body) for region in node.reads):
            for start, side in zip(region.starts, region.buffer.shape, strict=False):
                if step := start.terms.get(loop.variable) if type(start) is Affine else int(start is loop.variable):
                    yield max(self.size(side) // abs(step), 1)

    def _samples(self, value: Value, *, guesses: bool) -> list[float]:
        counters = [part for part in leaves(value) if type(part) is Var and part.kind != "runtime"]
        count = _SAMPLES if counters else 1
        if len(counters) == 1 and counters[0].low is not None and counters[0].high is not None:
            count = max(min(count, counters[0].high - counters[0].low + 1), 1)
        return [self._number(value, index, count, {}, guesses) for index in range(count)]

    def _number(self, value: object, index: int, count: int, given: dict[Var, float], guesses: bool) -> float:
        """`value` in sample `index` of `count`. `given` keeps the values that this sample's variables have got."""

        def number(part: object) -> float:
            if isinstance(part, int | float):
                return part
            if type(part) is Affine:  # of a difference of two offsets in memory, the lower is taken to be 0
                terms = [(term, n) for term, n in part.terms.items() if n > 0 or not (guesses and _is_data(term))]
                return part.constant + sum(number(term) * n for term, n in terms)
            if type(part) is Var:
                if part not in given:
                    given[part] = variable(part)
                return given[part]
            if type(part) is Op and part.name in ON_NUMBERS:
                with suppress(ArithmeticError, TypeError, ValueError):
                    result: float = ON_NUMBERS[part.name](*map(number, part.args))
                    return result
            if not guesses:
                raise FromData
            return TYPICAL_SIZE

        def variable(part: Var) -> float:
            if part.kind == "let":
                return number(part.value)
            if part.kind == "runtime":
                self.assume(f"{part.name} is known only at run time, and is taken to be {TYPICAL_SIZE:,}.")
                return TYPICAL_SIZE
            low, high = part.low or 0, number(part.high if part.last is None else part.last)
            place = index * _STRIDES[len(given) % len(_STRIDES)] % count if count == _SAMPLES else index
            return low + round((high - low) * place / max(count - 1, 1))

        return number(value)


def leaves(value: object) -> list[Expr]:
    """The variables and loads in `value`, and in what its lets stand for."""
    found: dict[Expr, None] = {}
    pending = [value]
    while pending:
        for part in subexpressions(pending.pop()):
            if type(part) in (Var, Load) and part not in found:
                found[part] = None
                if type(part) is Var and part.kind == "let":
                    pending.append(part.value)
    return [part for part in found if type(part) is not Var or part.kind != "let"]


def _is_data(value: Expr) -> bool:
    return Load in map(type, leaves(value))
