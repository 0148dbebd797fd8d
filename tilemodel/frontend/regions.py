"""What becomes of the names that a run-time `if`, loop or launch binds, once it ends (language/eager/builder.py).

A name for a run-time value or a buffer ends with it. A name for a plain number is Python's own: it keeps the last value
that tracing gave it, whatever the condition and however many the iterations.
"""

from __future__ import annotations

import ast
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NoReturn

from tilemodel.core.reasons import Finding
from tilemodel.frontend.python.values import MISSING, Scope
from tilemodel.frontend.run import spend
from tilemodel.ir.errors import Rejected


@dataclass(slots=True, eq=False)
class NameRegion:
    """`loop` is the body of a loop. Whatever is wrong with a kernel that still lowers is added to `faults`."""

    faults: list[Finding]
    loop: Sequence[ast.stmt] = ()
    values: list[tuple[Scope, str, Any, int]] = field(default_factory=list)
    numbers: dict[tuple[int, str], tuple[Scope, Any, int]] = field(default_factory=dict)  # with the value before

    def begin_else(self) -> None:
        """A number that only the first branch gave is what the second replaces."""
        self.numbers = {key: entry for key, entry in self.numbers.items() if entry[1] is not MISSING}

    def close(self) -> None:
        for scope, name, value, line in self.values:
            if scope.get(name, MISSING) is value:
                scope.cells.pop(name, None)
                scope.withdraw(name, partial(_refuse, name, line))
        for (_, name), (scope, before, line) in self.numbers.items():
            now = scope.get(name)
            if before is MISSING or not isinstance(now, int | float) or (type(before) is type(now) and before == now):
                continue
            is_carried, is_used = _uses(self.loop, name) if self.loop else (True, False)
            if is_carried and is_used:
                self._report(scope, name, now, line)
            elif is_carried:
                scope.withdraw(name, partial(self._report, scope, name, now, line))

    def _report(self, scope: Scope, name: str, value: Any, line: int) -> Any:
        effect = "once, however often the loop runs" if self.loop else "whatever the condition is"
        message = f"{name} is a Python variable, so this assignment happens while the kernel is traced: {effect}."
        fix = f"Make {name} a T.alloc_var{'' if self.loop else ', or choose its value with T.if_then_else'}."
        if (finding := Finding("error", "constant-rebinding", message, fix, line)) not in self.faults:
            self.faults.append(finding)
        scope[name] = value
        return value


def check_live(scope: Scope, name: str) -> None:
    """TileLang knows names by their spelling, so it refuses even a lambda's parameter that has an ended name."""
    if name not in scope and getattr(reading := scope.withdrawn.get(name), "func", None) is _refuse:
        reading()  # type: ignore[misc]


def _refuse(name: str, line: int) -> NoReturn:
    message = f"{name} is bound at line {line}, inside an `if`, loop or launch that has ended"
    raise Rejected(message, f"Define {name} before that block: with T.alloc_var, if the block is to change it.")


def refuse_unset(name: str) -> NoReturn:
    message = f"{name} is read before it is set, and as this function assigns it, no outer {name} can be seen"
    raise Rejected(message, f"Set {name} first, or give the value that is assigned another name.")


def _uses(loop: Sequence[ast.stmt], name: str) -> tuple[bool, bool]:
    """Tell whether an iteration reads `name` before it sets it, and whether anything but its own update reads it."""
    reads, writes = list[int](), list[int]()
    for node in (node for statement in loop for node in ast.walk(statement)):
        spend(1)
        if isinstance(node, ast.Name) and node.id == name:
            (reads if isinstance(node.ctx, ast.Load) else writes).append(node.lineno)
        elif isinstance(node, ast.AugAssign) and getattr(node.target, "id", "") == name:
            reads.append(node.lineno)
    return bool(reads) and min(reads) <= min(writes, default=0), not set(reads) <= set(writes)
