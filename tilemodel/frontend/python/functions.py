"""The user's functions: how arguments bind, and how a call is paid for."""

from __future__ import annotations

import ast
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Protocol

from tilemodel.core.spans import Span
from tilemodel.frontend.discovery import annotated_parameters
from tilemodel.frontend.failures import Misuse, TooMuch, invoke
from tilemodel.frontend.python.values import Scope, iterator
from tilemodel.frontend.run import MAX_CALL_DEPTH, RUN

Evaluate = Callable[[Scope], Any]
# A statement gives None to go on, BREAK or CONTINUE, or a one-element tuple that holds what is returned.
Execute = Callable[[Scope], Any]
BREAK, CONTINUE = "break", "continue"
YIELDED = "<yielded>"
_STEPS_PER_CALL = 8


class Home(Protocol):
    """The file in which some code is written."""

    is_main: bool
    defers_annotations: bool

    def place(self, line: int) -> str: ...
    def span(self, node: ast.stmt | ast.Lambda) -> Span: ...
    def run_import(self, node: ast.Import | ast.ImportFrom, scope: Scope) -> None: ...


class Compiler(Protocol):
    """Turns syntax into closures: as Python means it, or as TileLang does in a kernel."""

    module: Home

    def __init__(self, module: Home) -> None: ...
    def expression(self, node: ast.AST | None) -> Evaluate: ...
    def function_body(self, node: ast.FunctionDef | ast.Lambda) -> Execute: ...


class Code:
    """One `def` or `lambda`. Its body is compiled when first called, apart for each compiler that reads it."""

    def __init__(self, node: ast.FunctionDef | ast.Lambda, compiler: Compiler) -> None:
        self.node = node
        self.compiler = compiler
        self.name: str = getattr(node, "name", "<lambda>")
        arguments = node.args
        self.positional = [argument.arg for argument in (*arguments.posonlyargs, *arguments.args)]
        self.parameters = dict.fromkeys((*self.positional, *(argument.arg for argument in arguments.kwonlyargs)))
        self.rest = arguments.vararg and arguments.vararg.arg
        self.more = arguments.kwarg and arguments.kwarg.arg
        self._bodies: dict[type[Compiler], Execute] = {}

    def body(self, dialect: type[Compiler]) -> Execute:
        if dialect not in self._bodies:
            self._bodies[dialect] = dialect(self.compiler.module).function_body(self.node)
        return self._bodies[dialect]

    @cached_property
    def annotations(self) -> dict[str, Evaluate]:
        return {name: self.compiler.expression(node) for name, node in annotated_parameters(self.node).items()}


@dataclass(eq=False, repr=False)
class Function:
    code: Code
    scope: Scope
    defaults: dict[str, Any]

    def bind(self, args: tuple[Any, ...], kwargs: Mapping[str, Any]) -> Scope:
        code = self.code
        scope = Scope(self.scope, self.defaults)
        scope.update(zip(code.positional, args, strict=False))
        if code.rest:
            scope[code.rest] = args[len(code.positional) :]
        elif len(args) > len(code.positional):
            raise Misuse(TypeError(f"{code.name} is given {len(args)} arguments, but takes {len(code.positional)}"))
        more: dict[str, Any] = {}
        for name, value in kwargs.items():
            (scope if name in code.parameters else more)[name] = value
        if code.more:
            scope[code.more] = more
        elif more:
            raise Misuse(TypeError(f"{code.name} has no argument {next(iter(more))}"))
        for name in code.parameters:
            if name not in scope:
                raise Misuse(TypeError(f"{code.name} is called without {name}"))
        return scope

    def run(self, scope: Scope, dialect: type[Compiler]) -> Any:
        run = RUN.get()
        if run.depth >= MAX_CALL_DEPTH:
            raise TooMuch(f"calls nest more than {MAX_CALL_DEPTH} deep; does {self.code.name} recurse without end?")
        line, caller = run.line, run.caller
        run.caller = line if run.depth else None  # the outermost function is called by the reader
        run.steps -= _STEPS_PER_CALL + len(scope)
        run.depth += 1
        try:
            returned = self.code.body(dialect)(scope)
        finally:
            run.depth -= 1
            run.caller = caller
        run.line = line
        if YIELDED in scope:
            return iterator(scope[YIELDED])
        return returned[0] if type(returned) is tuple else None

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        return self.run(self.bind(args, kwargs), RUN.get().dialect or type(self.code.compiler))

    def __repr__(self) -> str:
        return f"<function {self.code.name}>"


class Partial:
    """A function with its first arguments given: a bound method, or `functools.partial`."""

    def __init__(self, function: Any, /, *args: Any, **kwargs: Any) -> None:
        self.function = function
        self.args = args
        self.kwargs = kwargs

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        return invoke(self.function, self.args + args, self.kwargs | kwargs)
