"""Statements outside a kernel's body, which mean what they mean in Python."""

from __future__ import annotations

import ast
from collections.abc import Callable, Sequence
from typing import Any

from tilemodel.core.spans import Span, line_at
from tilemodel.frontend.discovery import annotated_parameters, assigned_names, first_name, own_nodes, statements
from tilemodel.frontend.failures import FAILURES, PYTHON_ERRORS, Fault, Misuse, Raised, Unknown, describe, invoke
from tilemodel.frontend.python.attributes import get_attribute, set_attribute, set_item
from tilemodel.frontend.python.classes import FIELDS, Class
from tilemodel.frontend.python.expressions import (
    FIRST_ARGUMENT,
    OWN_CLASS,
    Assign,
    ExpressionCompiler,
    leniently,
    unreadable,
)
from tilemodel.frontend.python.functions import BREAK, CONTINUE, YIELDED, Code, Evaluate, Execute, Function, Home
from tilemodel.frontend.python.operators import BINARY, truth
from tilemodel.frontend.python.values import Opaque, Scope, items, known, lost
from tilemodel.frontend.run import RUN, assume, changing, spend, weigh
from tilemodel.frontend.tracer import TRACER

_YIELDS = (ast.Yield, ast.YieldFrom)
_LONG_LOOP_TURNS = 1000
_STEPS_PER_FORGOTTEN_NODE = 4


class PlainCompiler(ExpressionCompiler):
    def __init__(self, module: Home) -> None:
        super().__init__(module)
        self.outer_names: dict[str, bool] = {}  # declared global (True) or nonlocal (False)

    def function_body(self, node: ast.FunctionDef | ast.Lambda) -> Execute:
        lines = [ast.copy_location(ast.Return(node.body), node)] if isinstance(node, ast.Lambda) else node.body
        body, yields = self.block(lines), False
        for line in statements(ast.Module([*lines], [])):  # these hold for the whole function, reached or not
            yields = yields or isinstance(getattr(line, "value", None), _YIELDS)
            if isinstance(line, (ast.Global, ast.Nonlocal)):
                self.Global(line)
        first = next((argument.arg for argument in node.args.args), None)

        def prepared(scope: Scope) -> Any:
            if yields:
                scope[YIELDED] = []
            if first in ("self", "cls"):
                scope[FIRST_ARGUMENT] = scope[first]
            return body(scope)

        return prepared

    def block(self, nodes: Sequence[ast.stmt]) -> Execute:
        """Compiled when first reached, as many branches never are."""
        steps: list[tuple[Span, Execute, ast.stmt]] = []
        cost = 1

        def block(scope: Scope) -> Any:
            nonlocal steps, cost
            if nodes and not steps:
                self.nodes = 1
                steps = [(self.module.span(node), self.statement(node), node) for node in nodes]
                cost = self.nodes
            spend(cost)
            run = RUN.get()
            for span, step, node in steps:
                run.line = line_at(span.line if self.module.is_main else run.line, span, run.caller)
                try:
                    signal = step(scope)
                except FAILURES as failure:
                    signal = self.recover(scope, node, failure)
                except PYTHON_ERRORS as error:
                    raise Fault(f"{type(error).__name__}: {error}") from error
                if signal is not None:
                    return signal
            return None

        return block

    def statement(self, node: ast.stmt) -> Execute:
        self.nodes += 2
        compile_node = getattr(self, kind := type(node).__name__, None)
        return compile_node(node) if compile_node else unreadable(f"a {kind} statement")

    def recover(self, scope: Scope, node: ast.stmt, failure: Exception) -> Any:
        """Go on after a statement that could not be read, with whatever it might have changed unknown."""
        if type(failure) is not Unknown:
            raise failure
        tracer = TRACER.get()
        if tracer and tracer.launch:
            tracer.unresolved(describe(failure))
        opaque = self.forget(scope, node, failure)
        exits = {type(inner) for inner in own_nodes(node)} & {ast.Return, ast.Break, ast.Continue, *_YIELDS}
        if exits - {ast.Return}:
            raise failure
        return (opaque,) if exits else None

    def forget(self, scope: Scope, node: ast.stmt, failure: Exception) -> Opaque:
        opaque = lost(failure, self.module.place(node.lineno))
        RUN.get().unread_statements += 1
        RUN.get().steps -= _STEPS_PER_FORGOTTEN_NODE * len(nodes := own_nodes(node))
        for inner in nodes:
            if type(inner) is ast.Name:
                if type(inner.ctx) is ast.Store and inner.id not in scope.cells:
                    self._owner(scope, inner.id)[inner.id] = opaque
            elif isinstance(inner, (ast.Subscript, ast.Attribute)) and type(inner.value) is ast.Name:
                owner, is_attribute = scope.get(inner.value.id), isinstance(inner, ast.Attribute)
                if isinstance(inner, ast.Attribute) and type(inner.ctx) is ast.Store:
                    set_attribute(owner, inner.attr, opaque)
                elif isinstance(owner, (list, dict, set)) and (is_attribute or type(inner.ctx) is not ast.Load):
                    scope[inner.value.id] = opaque
            elif isinstance(inner, (ast.FunctionDef, ast.ClassDef)):
                scope[inner.name] = opaque
            elif type(inner) is ast.alias:
                scope[inner.asname or inner.name.partition(".")[0]] = opaque
        return opaque

    def _owner(self, scope: Scope, name: str) -> Scope:
        """Return the scope that an assignment to `name` writes."""
        if name not in self.outer_names:
            return scope
        while isinstance(scope.parent, Scope):
            scope = scope.parent
            if name in scope and not self.outer_names[name]:
                break
        return changing(scope)  # type: ignore[no-any-return]

    def target(self, node: ast.expr) -> Assign:
        self.nodes += 1
        if isinstance(node, ast.Name):
            name = node.id
            if name in self.outer_names:
                return lambda scope, value: self._owner(scope, name).__setitem__(name, value)
            return lambda scope, value: scope.__setitem__(name, value)
        if isinstance(node, ast.Tuple | ast.List):
            return self.unpacking(node, self.target)
        if isinstance(node, ast.Attribute):
            owner, attribute = self.expression(node.value), node.attr
            return lambda scope, value: set_attribute(owner(scope), attribute, value)
        if isinstance(node, ast.Subscript):
            owner, key = self.expression(node.value), self.expression(node.slice)
            return lambda scope, value: set_item(owner(scope), key(scope), value)
        return unreadable("this assignment")

    def unpacking(self, node: ast.Tuple | ast.List, target: Callable[[ast.expr], Assign]) -> Assign:
        star = next((place for place, part in enumerate(node.elts) if type(part) is ast.Starred), None)
        parts = [target(part.value if type(part) is ast.Starred else part) for part in node.elts]

        def unpack(scope: Scope, value: Any) -> None:
            values = [value] * len(parts) if isinstance(value, Opaque) else items(value)
            if star is not None and not isinstance(value, Opaque):
                end = max(star, len(values) - len(parts) + star + 1)
                values[star:end] = [values[star:end]]
            if len(values) != len(parts):
                raise Misuse(ValueError(f"{len(values)} values are unpacked into {len(parts)} names"))
            for place, assign in enumerate(parts):
                assign(scope, values[place])

        return unpack

    assigned = target  # the left side of an `=` statement, which a kernel's body reads in its own way

    @staticmethod
    def assignment(value: Evaluate, targets: Sequence[Assign]) -> Execute:
        def assign(scope: Scope) -> None:
            result = value(scope)
            for target in targets:
                target(scope, result)

        return assign

    def Assign(self, node: ast.Assign) -> Execute:
        return self.assignment(self.expression(node.value), [self.assigned(target) for target in node.targets])

    def AnnAssign(self, node: ast.AnnAssign) -> Execute:
        return self.Assign(ast.Assign([node.target], node.value)) if node.value else self.Pass(node)

    def AugAssign(self, node: ast.AugAssign) -> Execute:
        apply, extends = BINARY[type(node.op)], type(node.op) is ast.Add
        assign, old, operand = self.assigned(node.target), self.expression(node.target), self.expression(node.value)

        def update(scope: Scope) -> None:
            left, right = old(scope), operand(scope)
            if extends and type(left) is list:
                changing(left).extend(items(right))
            else:
                assign(scope, apply(left, right))

        return update

    def Expr(self, node: ast.Expr) -> Execute:
        value = self.expression(node.value)

        def discard(scope: Scope) -> None:
            value(scope)

        return discard

    def Pass(self, node: ast.stmt) -> Execute:
        return lambda scope: None

    def Global(self, node: ast.Global | ast.Nonlocal) -> Execute:
        self.outer_names.update(dict.fromkeys(node.names, isinstance(node, ast.Global)))
        return self.Pass(node)

    Nonlocal = Global

    def Delete(self, node: ast.Delete) -> Execute:
        keyed = [target for target in node.targets if isinstance(target, ast.Subscript)]
        pairs = [(self.expression(target.value), self.expression(target.slice)) for target in keyed]

        def delete(scope: Scope) -> None:
            for owner, key in pairs:
                invoke(get_attribute(owner(scope), "pop"), [key(scope)])

        return delete

    def Return(self, node: ast.Return) -> Execute:
        value = self.expression(node.value)
        return lambda scope: (value(scope),)

    def Break(self, node: ast.Break) -> Execute:
        return lambda scope: BREAK

    def Continue(self, node: ast.Continue) -> Execute:
        return lambda scope: CONTINUE

    def If(self, node: ast.If) -> Execute:
        test, body, orelse = self.expression(node.test), self.block(node.body), self.block(node.orelse)

        def branch(scope: Scope) -> Any:
            try:
                holds = truth(test(scope))
            except Unknown as failure:
                holds = _prepares_tilelang(node.body)
                if type(failure) is not Unknown or holds == _prepares_tilelang(node.orelse):
                    raise
                taken = f"The condition at {self.module.place(node.lineno)} is taken to be {holds}"
                assume(holds, f"{taken}, so that its imports happen: {describe(failure)}.")
            return body(scope) if holds else orelse(scope)

        return branch

    def For(self, node: ast.For) -> Execute:
        assign, source = self.target(node.target), self.expression(node.iter)
        body, orelse = self.block(node.body), self.block(node.orelse)
        repeats, assigned = _only_repeats_calls(node), assigned_names(statements(node))

        def long_turn(scope: Scope) -> Any:
            """A script's long loops time a kernel or compare its results. One that builds a table can be read whole."""
            before = RUN.get().unread_statements
            signal = body(scope)
            spend(len(assigned))
            is_all_unknown = assigned and all(isinstance(scope.get(name), Opaque) for name in assigned)
            if repeats or is_all_unknown or RUN.get().unread_statements > before:
                raise Unknown("a script's long loop is not followed")
            return signal

        def loop(scope: Scope) -> Any:
            values = items(source(scope))
            is_long = len(values) >= _LONG_LOOP_TURNS and RUN.get().is_import
            return iterate(scope, values, assign, long_turn if is_long else body, orelse)

        return loop

    def While(self, node: ast.While) -> Execute:
        before = self.nodes
        test, body, orelse = self.expression(node.test), self.block(node.body), self.block(node.orelse)
        cost = self.nodes - before

        def loop(scope: Scope) -> Any:
            while truth(test(scope)):
                spend(cost)
                signal = body(scope)
                if signal is not None and signal is not CONTINUE:
                    return None if signal is BREAK else signal
            return orelse(scope)

        return loop

    def With(self, node: ast.With) -> Execute:
        """Context managers around ordinary code (locks, `torch.no_grad`, a target) do not change a kernel."""
        contexts = [self.expression(item.context_expr) for item in node.items]
        targets = [self.target(item.optional_vars) for item in node.items if item.optional_vars]
        body = self.block(node.body)

        def within(scope: Scope) -> Any:
            for context in contexts:
                context(scope)
            for assign in targets:
                assign(scope, Opaque("the value that `with` gives is not modelled"))
            return body(scope)

        return within

    def Assert(self, node: ast.Assert) -> Execute:
        test, fail = self.expression(node.test), self.failed_assertion(node)
        return lambda scope: None if truth(test(scope)) else fail(scope)

    def failed_assertion(self, node: ast.Assert) -> Execute:
        message = self.expression(node.msg)

        def fail(scope: Scope) -> None:
            text = message(scope)
            raise Raised(("AssertionError",), text if isinstance(text, str) else ast.unparse(node.test))

        return fail

    def Raise(self, node: ast.Raise) -> Execute:
        value = self.expression(node.exc)

        def fail(scope: Scope) -> None:
            error = value(scope)
            error = invoke(error) if isinstance(error, Class) else error
            raise error if isinstance(error, Raised) else Raised(("an exception",), "")

        return fail

    def Try(self, node: ast.Try) -> Execute:
        body, orelse, last = map(self.block, (node.body, node.orelse, node.finalbody))
        handlers = [
            (self.expression(handler.type), handler.name, self.block(handler.body)) for handler in node.handlers
        ]

        def attempt(scope: Scope) -> Any:
            try:
                signal = body(scope)
            except Raised as error:
                for wanted, name, handle in handlers:
                    if _catches(wanted(scope), error):
                        scope[name or "_"] = Opaque("an exception's details are not modelled")
                        return handle(scope)
                raise
            return orelse(scope) if signal is None else signal

        def with_last(scope: Scope) -> Any:
            try:
                signal = attempt(scope)
            except Raised:
                if signal := last(scope):
                    return signal
                raise
            return last(scope) or signal

        return with_last

    def Match(self, node: ast.Match) -> Execute:
        subject = self.expression(node.subject)
        cases = [(self._pattern(case.pattern), case.guard, self.block(case.body)) for case in node.cases]
        guards = [self.expression(guard or ast.Constant(True)) for _, guard, _ in cases]

        def choose(scope: Scope) -> Any:
            value = known(subject(scope))
            for (matches, _, body), guard in zip(cases, guards, strict=True):
                if matches(scope, value) and truth(guard(scope)):
                    return body(scope)
            return None

        return choose

    def _pattern(self, node: ast.pattern) -> Callable[[Scope, Any], bool]:
        self.nodes += 1
        if isinstance(node, ast.MatchValue | ast.MatchSingleton):
            wanted = self.expression(node.value if isinstance(node, ast.MatchValue) else ast.Constant(node.value))
            return lambda scope, value: truth(BINARY[ast.Eq](value, wanted(scope)))
        if isinstance(node, ast.MatchOr):
            choices = [self._pattern(choice) for choice in node.patterns]
            return lambda scope, value: any(matches(scope, value) for matches in choices)
        if isinstance(node, ast.MatchAs) and not node.pattern:
            return lambda scope, value: scope.update({node.name or "_": value}) is None
        return unreadable("this pattern")

    def Import(self, node: ast.Import | ast.ImportFrom) -> Execute:
        self.nodes += len(node.names)
        return lambda scope: self.module.run_import(node, scope)

    ImportFrom = Import

    def Lambda(self, node: ast.Lambda | ast.FunctionDef) -> Evaluate:
        code, arguments = Code(node, self), node.args
        given = [
            *zip(reversed(code.positional), reversed(arguments.defaults), strict=False),
            *zip((argument.arg for argument in arguments.kwonlyargs), arguments.kw_defaults, strict=True),
        ]
        defaults = [(name, leniently(self.expression(value))) for name, value in given if value]
        return lambda scope: Function(code, _enclosing(scope), {name: value(scope) for name, value in defaults})

    def _definition(self, node: ast.FunctionDef | ast.ClassDef, make: Evaluate) -> Execute:
        decorators = [leniently(self.expression(decorator)) for decorator in reversed(node.decorator_list)]
        assign, name = self.target(ast.Name(node.name)), node.name

        def define(scope: Scope) -> None:
            value = make(scope)
            for decorator in decorators:
                value = _decorate(decorator(scope), value)
            assign(scope, value)
            RUN.get().defined[name] = value

        return define

    def FunctionDef(self, node: ast.FunctionDef) -> Execute:
        make, hints = self.Lambda(node), () if self.module.defers_annotations else annotated_parameters(node).values()
        # Python evaluates every annotation here. Only a name that TileLang has dropped is likely to fail.
        named = [leniently(self.expression(h)) for h in hints if type(h) is ast.Attribute and first_name(h) == "T"]

        def function(scope: Scope) -> Any:
            for hint in named:
                hint(scope)
            return make(scope)

        return self._definition(node, function)

    def ClassDef(self, node: ast.ClassDef) -> Execute:
        bases, body = [leniently(self.expression(base)) for base in node.bases], self.block(node.body)
        annotated = [line for line in node.body if isinstance(line, ast.AnnAssign)]
        fields = [a.target.id for a in annotated if type(a.target) is ast.Name and "ClassVar" not in ast.dump(a)]

        def make(scope: Scope) -> Class:
            around = Scope(scope)
            names = Scope(around, {FIELDS: fields})
            body(names)
            parents = tuple(base(scope) for base in bases)
            spend(sum(len(parent.lineage) + len(parent.fields) for parent in parents if isinstance(parent, Class)))
            around[OWN_CLASS] = made = Class(node.name, parents, dict(names))
            return made

        return self._definition(node, make)


def _only_repeats_calls(loop: ast.For) -> bool:
    calls = (isinstance(line, ast.Expr) and type(getattr(line.value, "func", 0)) is ast.Name for line in loop.body)
    return getattr(loop.target, "id", "") == "_" and all(calls)


def _prepares_tilelang(branch: list[ast.stmt]) -> bool:
    """Tell whether a branch imports TileLang, or adds to the folders in which modules are looked for."""
    for node in (inner for statement in branch for inner in own_nodes(statement)):
        spend(1)
        name = node.name if isinstance(node, ast.alias) else node.module if isinstance(node, ast.ImportFrom) else ""
        is_path = isinstance(node, ast.Attribute) and (getattr(node.value, "id", ""), node.attr) == ("sys", "path")
        if is_path or (name or "").partition(".")[0] == "tilelang":
            return True
    return False


def _decorate(decorator: Any, value: Any) -> Any:
    """Apply a decorator. One from another library (a cache, a registry, a test mark) leaves a function as it is."""
    if isinstance(decorator, Opaque):
        return decorator if decorator.is_limit else value
    decorated = invoke(decorator, [value])
    return value if isinstance(decorated, Opaque) and isinstance(value, Function) else decorated


def _enclosing(scope: Scope) -> Scope:
    """A method sees the names around its class, not those in it."""
    return scope.parent if FIELDS in scope else scope  # type: ignore[return-value]


def _catches(wanted: Any, error: Raised) -> bool:
    if isinstance(error, Misuse) and not error.is_certain and error.kinds[0] in ("TypeError", "AttributeError"):
        return False  # the real value may well have what its stand-in lacks
    if isinstance(wanted, tuple):
        return any(_catches(one, error) for one in weigh(wanted))
    return wanted is None or (isinstance(wanted, Class) and wanted.name in (*error.kinds, "Exception", "BaseException"))


def iterate(scope: Scope, values: list[Any], assign: Assign, body: Execute, orelse: Execute) -> Any:
    for value in values:
        assign(scope, value)
        signal = body(scope)
        if signal is not None and signal is not CONTINUE:
            return None if signal is BREAK else signal
    return orelse(scope)
