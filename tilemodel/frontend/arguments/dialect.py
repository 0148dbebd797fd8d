"""Python as it is read on the way to a kernel's call: nothing stops it, and an undecided `if` is taken both ways."""

from __future__ import annotations

import ast
from contextvars import ContextVar
from functools import partial
from typing import Any, Protocol

from tilemodel.frontend.arguments.uses import EXPECTS_FAILURE
from tilemodel.frontend.discovery import last_name
from tilemodel.frontend.failures import FAILURES, Raised, Unknown, is_certain, is_limit
from tilemodel.frontend.language.decorators import Compiled
from tilemodel.frontend.python.expressions import Assign
from tilemodel.frontend.python.functions import Evaluate, Execute
from tilemodel.frontend.python.operators import truth
from tilemodel.frontend.python.statements import PlainCompiler, iterate
from tilemodel.frontend.python.values import Opaque, Scope, items, lost

_MAY_HAVE_RETURNED = "<may have returned>"
_UNDECIDED = Opaque("it depends on a condition that is not known")
_MAX_ITERATIONS = 64  # a longer loop is a benchmark or a reference, and one turn shows its calls
_TUNERS = ("AutoTuner", "from_kernel")
_SIZES = ("shape", "size", "numel", "stride")


class Observer(Protocol):
    is_guessing: bool  # what is not known is guessed, so that the callers' arithmetic can go on
    conditions: int  # how many undecided conditions and `try` statements are around what is being read

    def entered(self, node: ast.AST, scope: Scope) -> bool:
        """A function is called. Return whether to read its body."""

    def compiled(self, kernel: Compiled) -> None: ...
    def tuned(self, arguments: tuple[Any, ...]) -> Any: ...
    def guess(self, name: str, otherwise: Any) -> Any: ...


OBSERVER: ContextVar[Observer] = ContextVar("observer")


class CallerCompiler(PlainCompiler):
    _reads_size = False  # whether the latest assignment's value asks a tensor for its size

    def function_body(self, node: ast.FunctionDef | ast.Lambda) -> Execute:
        body = super().function_body(node)

        def observed(scope: Scope) -> Any:
            observer = OBSERVER.get()
            if not observer.entered(node, scope):
                return (_UNDECIDED,)
            returned = body(scope)
            return (_UNDECIDED,) if _MAY_HAVE_RETURNED in scope and not observer.is_guessing else returned

        return observed

    def recover(self, scope: Scope, node: ast.stmt, failure: Exception) -> Any:
        if _ends_reading(failure):
            raise failure
        opaque = self.forget(scope, node, failure)
        return (opaque,) if isinstance(node, ast.Return) else None

    def _tolerant(self, node: ast.expr) -> Evaluate:
        """One value that is not known does not hide the others."""
        return _tolerating(self.expression(node))

    element = _keyword = _tolerant

    def Lambda(self, node: ast.Lambda | ast.FunctionDef) -> Evaluate:
        """A function that is passed to a kernel is plain Python when the kernel calls it."""
        return PlainCompiler(self.module).Lambda(node)

    def Call(self, node: ast.Call) -> Evaluate:
        if last_name(node.func) in _TUNERS and not isinstance(node.func, ast.Call):
            tuned = self._elements([*node.args, *(keyword.value for keyword in node.keywords)])
            return lambda scope: OBSERVER.get().tuned(tuned(scope)) or _UNDECIDED
        call = super().Call(node)

        def observed(scope: Scope) -> Any:
            result = call(scope)
            if isinstance(result, Compiled):
                OBSERVER.get().compiled(result)
            return result

        return observed

    def Attribute(self, node: ast.Attribute) -> Evaluate:
        value = super().Attribute(node)
        self._reads_size |= node.attr in _SIZES
        if node.attr != "dtype":
            return value
        return lambda scope: OBSERVER.get().guess(f"{last_name(node.value)}.dtype", value(scope))

    def Assign(self, node: ast.Assign) -> Execute:
        """A name that takes a side of an unknown tensor is as good a clue as a parameter's."""
        self._reads_size = False
        value = self.expression(node.value)
        if not self._reads_size:
            return self.assignment(value, [self.target(target) for target in node.targets])

        def guessing(part: ast.expr) -> Assign:
            if isinstance(part, ast.Tuple | ast.List):
                return self.unpacking(part, guessing)
            assign, name = self.target(part), last_name(part)
            return lambda scope, value: assign(scope, value if "shape" in name else OBSERVER.get().guess(name, value))

        return self.assignment(_tolerating(value), [guessing(target) for target in node.targets])

    def Assert(self, node: ast.Assert) -> Execute:
        """`assert K == V == 128` tells what an unknown size is."""
        check, test = super().Assert(node), node.test
        is_equation = isinstance(test, ast.Compare) and all(isinstance(op, ast.Eq) for op in test.ops)
        sides = [test.left, *test.comparators] if isinstance(test, ast.Compare) and is_equation else []
        values = [self._tolerant(side) for side in sides]

        def learn(scope: Scope) -> Any:
            found = [value(scope) for value in values]
            for side, value in zip(sides, found, strict=True):
                if isinstance(side, ast.Name) and isinstance(value, Opaque):
                    scope[side.id] = next((other for other in found if type(other) is int), value)
            observer = OBSERVER.get()  # a poor guess need not end the reading, but it can rule out a branch
            return None if observer.is_guessing and not observer.conditions else check(scope)

        return learn

    def IfExp(self, node: ast.IfExp) -> Evaluate:
        test, then, otherwise = map(self._tolerant, (node.test, node.body, node.orelse))

        def choose(scope: Scope) -> Any:
            if (holds := _decide(test(scope))) is not None:
                return then(scope) if holds else otherwise(scope)
            first, _ = _conditionally(then, scope), _conditionally(otherwise, scope)
            return first if OBSERVER.get().is_guessing else _UNDECIDED

        return choose

    def If(self, node: ast.If) -> Execute:
        test, body, orelse = self._tolerant(node.test), self.block(node.body), self.block(node.orelse)
        is_check = isinstance(node.body[-1], ast.Raise)

        def branch(scope: Scope) -> Any:
            is_guessing = OBSERVER.get().is_guessing
            holds = False if is_check and is_guessing else _decide(test(scope))
            if holds is not None:
                return body(scope) if holds else orelse(scope)
            ends = [_explore(block, scope) for block in (body, orelse)]
            onward = [names for signal, names in ends if signal is None]
            returns = [signal for signal, _ in ends if type(signal) is tuple]
            if onward:
                scope.update(onward[0])
            if len(onward) > 1 and not is_guessing:
                self.forget(scope, node, Unknown(_UNDECIDED.cause))
            if len(returns) + len(onward) > 1 and returns:
                scope[_MAY_HAVE_RETURNED] = True
            return None if onward else returns[0] if returns else (_UNDECIDED,)

        return branch

    def For(self, node: ast.For) -> Execute:
        assign, source = self.target(node.target), self._tolerant(node.iter)
        body, orelse = self.block(node.body), self.block(node.orelse)

        def loop(scope: Scope) -> Any:
            values = source(scope)
            is_long = isinstance(values, range | list) and len(values[: _MAX_ITERATIONS + 1]) > _MAX_ITERATIONS
            if not is_long and not isinstance(values, Opaque):
                return iterate(scope, items(values), assign, body, orelse)
            assign(scope, values[0] if is_long else values)
            _explore(body, scope)
            raise Unknown("a loop's turns are not followed")

        return loop

    def With(self, node: ast.With) -> Execute:
        if any(last_name(item.context_expr) in EXPECTS_FAILURE for item in node.items):
            return self.Pass(node)
        return super().With(node)

    def Try(self, node: ast.Try) -> Execute:
        return partial(_conditionally, super().Try(node)) if node.handlers else super().Try(node)


def _ends_reading(failure: Exception) -> bool:
    return is_limit(failure) or (isinstance(failure, Raised) and is_certain(failure))


def _tolerating(value: Evaluate) -> Evaluate:
    def attempt(scope: Scope) -> Any:
        try:
            return value(scope)
        except FAILURES as failure:
            if _ends_reading(failure):
                raise
            return lost(failure)

    return attempt


def _decide(value: Any) -> bool | None:
    try:
        return truth(value)
    except Unknown:
        return None


def _conditionally(block: Execute, scope: Scope) -> Any:
    observer = OBSERVER.get()
    observer.conditions += 1
    try:
        return block(scope)
    finally:
        observer.conditions -= 1


def _explore(block: Execute, scope: Scope) -> tuple[Any, dict[str, Any]]:
    """Run a block that the real program may never reach. Return how it ends and its names, and leave `scope` be."""
    before = dict(scope)
    try:
        signal = _conditionally(block, scope)
    except Raised:
        signal = Raised
    after = dict(scope)
    scope.clear()
    scope.update(before)
    return signal, after
