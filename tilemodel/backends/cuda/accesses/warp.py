"""Integer expressions, worked out for all the lanes of one warp, in block 0 and on each loop's first trip."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from zlib import crc32

from tilemodel.ir.arithmetic import ON_NUMBERS
from tilemodel.ir.buffers import Load
from tilemodel.ir.expressions import Affine, Op, Var

TYPICAL_SIZE = 4096  # stands for a size that is given at launch, or a length in memory

Lanes = Sequence[int]
Condition = tuple[object, bool]  # a test, and the outcome under which a statement runs


class Warp:
    """`given` has the variables whose values are known. `bound` defines others, in terms of those.

    What only a run can tell gets a stand-in, and sets `has_guessed`: a typical size, or a scatter for a loaded index.
    """

    def __init__(self, lanes: int, given: dict[Var, Lanes], bound: Mapping[Var, object]) -> None:
        self.lanes, self.given, self.bound = lanes, given, bound
        self.has_guessed = False

    def evaluate(self, value: object) -> Lanes:
        if isinstance(value, int):
            return [value] * self.lanes
        if type(value) is Var:
            return self.given.get(value) or self._variable(value)
        if type(value) is Affine:
            total = [value.constant] * self.lanes
            for term, factor in value.terms.items():
                total = [a + b * factor for a, b in zip(total, self.evaluate(term), strict=True)]
            return total
        if type(value) is Op and "float" not in value.dtype:
            with suppress(ArithmeticError, ValueError):  # a lane that a condition switches off may divide by zero
                if found := self._operation(value):
                    return found
        self.has_guessed = True
        if type(value) is Load:
            places = zip([0] * self.lanes, *map(self.evaluate, value.indices), strict=True)
            return [crc32(repr(place).encode()) % TYPICAL_SIZE for place in places]
        return [0] * self.lanes

    def active(self, conditions: Iterable[Condition]) -> list[int]:
        """The lanes that pass every test. One that cannot be worked out lets them all pass."""
        lanes = list(range(self.lanes))
        for test, outcome in conditions:
            if type(test) is Op and test.name == ("and" if outcome else "or"):
                passed = self.active((part, outcome) for part in test.args)
                lanes = [lane for lane in lanes if lane in passed]
                continue
            self.has_guessed = False
            results = self.evaluate(test)
            if not self.has_guessed:
                lanes = [lane for lane in lanes if bool(results[lane]) == outcome]
        self.has_guessed = False
        return lanes

    def _variable(self, variable: Var) -> Lanes:
        if variable in self.bound:
            return self.evaluate(self.bound[variable])
        if variable.value is not None:
            return self.evaluate(variable.value)
        if variable.kind == "runtime":
            self.has_guessed = True
            return [TYPICAL_SIZE] * self.lanes
        return [variable.low or 0] * self.lanes

    def _operation(self, op: Op) -> Lanes | None:
        if op.name == "shift_left" and max(self.evaluate(op.args[1])) >= 64:
            return None
        function = ON_NUMBERS.get("floordiv" if op.name == "div" else op.name)
        return function and list(map(function, *map(self.evaluate, op.args)))
