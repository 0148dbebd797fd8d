"""Expressions, compiled to closures that take a scope."""

from __future__ import annotations

import ast
from collections.abc import Callable, Sequence
from operator import itemgetter
from typing import Any

from tilemodel.frontend.failures import Raised, Unknown, invoke
from tilemodel.frontend.python.attributes import get_attribute, get_item
from tilemodel.frontend.python.classes import Super
from tilemodel.frontend.python.functions import YIELDED, Evaluate, Home
from tilemodel.frontend.python.operators import BINARY, UNARY, truth
from tilemodel.frontend.python.text import concatenate, formatted
from tilemodel.frontend.python.values import Opaque, Scope, items, iterator, known, lost
from tilemodel.frontend.run import MAX_INTEGER_BITS, as_key, spend
from tilemodel.frontend.tracer import TRACER

Assign = Callable[[Scope, Any], None]
FIRST_ARGUMENT, OWN_CLASS = "<first argument>", "<class>"  # for super()


def unreadable(what: str) -> Callable[..., Any]:
    def fail(*_: object) -> None:
        raise Unknown(f"the reader does not understand {what}")

    return fail


def leniently(value: Evaluate) -> Evaluate:
    """For what matters only if it is used, such as a default or a decorator."""

    def attempt(scope: Scope) -> Any:
        try:
            return value(scope)
        except Unknown as failure:
            return lost(failure)

    return attempt


class ExpressionCompiler:
    """One method for each kind of node, named as the node is. `nodes` counts them, to price what is compiled."""

    def __init__(self, module: Home) -> None:
        self.module = module
        self.nodes = 0

    def expression(self, node: ast.AST | None) -> Evaluate:
        if node is None:
            return lambda scope: None
        self.nodes += 1
        compile_node = getattr(self, kind := type(node).__name__, None)
        return compile_node(node) if compile_node else unreadable(f"a {kind} expression")

    def target(self, node: ast.expr) -> Assign:
        """Compile the left side of an assignment as Python means it."""
        raise NotImplementedError

    def Constant(self, node: ast.Constant) -> Evaluate:
        value = node.value
        if isinstance(value, int) and value.bit_length() > MAX_INTEGER_BITS:
            return lambda scope: Opaque(f"a number has more than {MAX_INTEGER_BITS:,} bits", is_limit=True)
        return unreadable("this kind of constant") if isinstance(value, bytes | complex) else lambda scope: value

    def Name(self, node: ast.Name) -> Evaluate:
        return itemgetter(node.id)

    def Attribute(self, node: ast.Attribute) -> Evaluate:
        owner = self.expression(node.value)
        return lambda scope: get_attribute(owner(scope), node.attr)

    def Subscript(self, node: ast.Subscript) -> Evaluate:
        owner, key = self.expression(node.value), self.expression(node.slice)
        return lambda scope: get_item(owner(scope), key(scope))

    def Slice(self, node: ast.Slice) -> Evaluate:
        start, stop, step = map(self.expression, (node.lower, node.upper, node.step))
        return lambda scope: slice(start(scope), stop(scope), step(scope))

    def _elements(self, nodes: Sequence[ast.expr]) -> Callable[[Scope], tuple[Any, ...]]:
        if ast.Starred in map(type, nodes):
            pieces = [
                (self.expression(node.value), True) if type(node) is ast.Starred else (self.expression(node), False)
                for node in nodes
            ]
            return lambda scope: tuple(
                value for part, spreads in pieces for value in (items(part(scope)) if spreads else (part(scope),))
            )
        parts = [*map(self.element, nodes)]
        return lambda scope: tuple([part(scope) for part in parts])

    def element(self, node: ast.expr) -> Evaluate:
        """Compile an argument of a call, or a member of a collection."""
        return self.expression(node)

    def List(self, node: ast.List) -> Evaluate:
        elements = self._elements(node.elts)
        return lambda scope: list(elements(scope))

    def Tuple(self, node: ast.Tuple) -> Evaluate:
        return self._elements(node.elts)

    def Set(self, node: ast.Set) -> Evaluate:
        elements = self._elements(node.elts)
        return lambda scope: set(as_key(elements(scope)))

    def _entries(self, pairs: Sequence[tuple[Evaluate | None, Evaluate]]) -> Callable[[Scope], dict[Any, Any]]:
        def entries(scope: Scope) -> dict[Any, Any]:
            result = {}
            for key, value in pairs:
                if key:
                    result[as_key(key(scope))] = value(scope)
                else:
                    spread = value(scope)
                    result.update({as_key(name): get_item(spread, name) for name in items(spread)})
            return result

        return entries

    def Dict(self, node: ast.Dict) -> Evaluate:
        pairs = zip(node.keys, node.values, strict=True)
        return self._entries([(self.expression(key) if key else None, self.element(value)) for key, value in pairs])

    def BinOp(self, node: ast.BinOp) -> Evaluate:
        apply, left, right = BINARY[type(node.op)], self.expression(node.left), self.expression(node.right)
        return lambda scope: apply(left(scope), right(scope))

    def UnaryOp(self, node: ast.UnaryOp) -> Evaluate:
        apply, operand = UNARY.get(type(node.op), self.negate), self.expression(node.operand)
        return lambda scope: apply(operand(scope))

    @staticmethod
    def negate(value: Any) -> Any:
        return not truth(value)

    def join(self, is_and: bool, left: Evaluate, right: Evaluate) -> Evaluate:
        """Compile `left and right`, or `left or right`."""

        def joined(scope: Scope) -> Any:
            value = left(scope)
            if isinstance(value, Opaque):  # the other side may still decide
                try:
                    other = right(scope)
                except Raised:  # the real program may never get there
                    return value
                return other if other is (not is_and) else value
            return right(scope) if truth(value) == is_and else value

        return joined

    def _chain(self, is_and: bool, parts: list[Evaluate]) -> Evaluate:
        result = parts[-1]
        for part in reversed(parts[:-1]):
            result = self.join(is_and, part, result)
        return result

    def BoolOp(self, node: ast.BoolOp) -> Evaluate:
        return self._chain(type(node.op) is ast.And, [self.expression(value) for value in node.values])

    def Compare(self, node: ast.Compare) -> Evaluate:
        def compare(kind: ast.cmpop, left: Evaluate, right: Evaluate) -> Evaluate:
            apply = BINARY[type(kind)]
            return lambda scope: apply(left(scope), right(scope))

        before = self.nodes
        sides = [self.expression(side) for side in (node.left, *node.comparators)]
        if len(sides) > 2:  # as in TileLang, a side between two operators is evaluated for each
            self.nodes += self.nodes - before
        return self._chain(True, list(map(compare, node.ops, sides, sides[1:])))

    def IfExp(self, node: ast.IfExp) -> Evaluate:
        test, then, otherwise = map(self.expression, (node.test, node.body, node.orelse))
        return lambda scope: then(scope) if truth(test(scope)) else otherwise(scope)

    def NamedExpr(self, node: ast.NamedExpr) -> Evaluate:
        name, value = node.target.id, self.expression(node.value)

        def named(scope: Scope) -> Any:
            scope[name] = result = value(scope)
            return result

        return named

    def JoinedStr(self, node: ast.JoinedStr) -> Evaluate:
        parts = self._elements(node.values)
        return lambda scope: concatenate(list(parts(scope)))

    def FormattedValue(self, node: ast.FormattedValue) -> Evaluate:
        value, spec = self.expression(node.value), self.expression(node.format_spec)
        convert = {-1: None, ord("s"): str}.get(node.conversion, repr)

        def text(scope: Scope) -> Any:
            result = value(scope)
            return result if isinstance(result, Opaque) else formatted(result, spec(scope) or "", convert)

        return text

    def Call(self, node: ast.Call) -> Evaluate:
        if type(node.func) is ast.Name and node.func.id == "super":
            return lambda scope: Super(scope[OWN_CLASS], scope[FIRST_ARGUMENT])
        callee, arguments = self.expression(node.func), self._elements(node.args)
        named = {keyword.arg: self._keyword(keyword.value) for keyword in node.keywords if keyword.arg}
        mappings = [(None, self.expression(keyword.value)) for keyword in node.keywords if not keyword.arg]
        spread = self._entries(mappings) if mappings else None

        def call(scope: Scope) -> Any:
            function = callee(scope)
            if isinstance(function, Opaque):
                function = _unknown_function(function)
            args, keywords = arguments(scope), spread(scope) if spread else {}
            for name, value in named.items():
                keywords[name] = value(scope)
            return invoke(function, args, keywords)

        return call

    def _keyword(self, node: ast.expr) -> Evaluate:
        """Outside a kernel, an option need not be worked out, as an autotuner's list often cannot."""
        value = self.expression(node)
        if type(node) is not ast.Call:
            return value
        lenient = leniently(value)
        return lambda scope: (value if TRACER.get() else lenient)(scope)

    def _comprehension(self, generators: list[ast.comprehension], *results: ast.expr) -> Callable[[Scope], list[Any]]:
        before = self.nodes
        levels = [(self.target(g.target), self.expression(g.iter), [*map(self.expression, g.ifs)]) for g in generators]
        element = self.expression(results[0] if len(results) == 1 else ast.Tuple(list(results)))
        cost = self.nodes - before

        def fill(scope: Scope, level: int, found: list[Any]) -> list[Any]:
            assign, source, tests = levels[level]
            for item in items(source(scope)):
                spend(cost)
                assign(scope, item)
                if tests and not all(truth(test(scope)) for test in tests):
                    continue
                if level + 1 < len(levels):
                    fill(scope, level + 1, found)
                else:
                    found.append(element(scope))
            return found

        return lambda scope: fill(Scope(scope), 0, [])

    def ListComp(self, node: ast.ListComp) -> Evaluate:
        return self._comprehension(node.generators, node.elt)

    def SetComp(self, node: ast.SetComp) -> Evaluate:
        values = self._comprehension(node.generators, node.elt)
        return lambda scope: set(as_key(tuple(values(scope))))

    def GeneratorExp(self, node: ast.GeneratorExp) -> Evaluate:
        values = self._comprehension(node.generators, node.elt)
        return lambda scope: iterator(values(scope))

    def DictComp(self, node: ast.DictComp) -> Evaluate:
        pairs = self._comprehension(node.generators, node.key, node.value)
        return lambda scope: {as_key(key): value for key, value in pairs(scope)}

    def Yield(self, node: ast.Yield) -> Evaluate:
        value = self.expression(node.value)
        return lambda scope: known(scope[YIELDED]).append(value(scope))

    def YieldFrom(self, node: ast.YieldFrom) -> Evaluate:
        values = self.expression(node.value)
        return lambda scope: known(scope[YIELDED]).extend(items(values(scope)))


def _unknown_function(callee: Opaque) -> Any:
    """Outside a launch, an unknown function gives an unknown value. Inside one, it may also do anything."""
    tracer = TRACER.get()
    return known(callee) if tracer and tracer.launch else lambda *args, **kwargs: Opaque(callee.cause)
