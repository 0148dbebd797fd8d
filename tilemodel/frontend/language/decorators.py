"""`@T.prim_func`, `@T.macro`, `@tilelang.jit` and `@tilelang.autotune`: functions that are kept, to be traced later."""

from __future__ import annotations

import ast
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from typing import Any

from tilemodel.frontend.discovery import annotated_parameters, declared_parameters, last_name, own_nodes, statements
from tilemodel.frontend.failures import Misuse, Refused, Unknown
from tilemodel.frontend.python.attributes import ATTRIBUTES, method
from tilemodel.frontend.python.classes import BuiltinClass, Class
from tilemodel.frontend.python.functions import Function
from tilemodel.frontend.python.values import Opaque, Scope, known
from tilemodel.frontend.run import RUN, changing, spend
from tilemodel.frontend.traced import TracedCompiler
from tilemodel.frontend.tracer import current
from tilemodel.ir.buffers import Buffer, Load
from tilemodel.ir.errors import Rejected
from tilemodel.ir.expressions import Expr


@dataclass(slots=True, eq=False, repr=False)
class PrimFunc:
    """A `@T.prim_func`, with the names around it as they were when it was defined."""

    function: Function
    pass_configs: Any = None
    out_idx: Any = None


@dataclass(slots=True, eq=False, repr=False)
class Jit:
    """`configs` are the autotuner's, if there is one."""

    function: Function
    pass_configs: Any = None
    configs: Any = None
    out_idx: Any = None

    def __call__(self, /, *args: Any, **kwargs: Any) -> Compiled:
        return Compiled(self, dict(zip(self.function.code.positional, args, strict=False)) | kwargs)


class Compiled(Opaque):
    """A kernel with its arguments. Running it gives unknown results, but it can still be explained."""

    def __init__(self, program: Jit | PrimFunc, arguments: dict[str, Any]) -> None:
        super().__init__("what a compiled kernel computes is not modelled")
        self.program = program
        self.arguments = arguments
        RUN.get().defined["<compiled>"] = self


class Macro(Function):
    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        tracer, code = current(), self.code
        if tracer.is_in_condition:
            message = f"the macro {code.name} is used inside a run-time `and`, `or` or `x if c else y`"
            raise Rejected(message, "Call it under an `if` statement.")
        try:
            scope = self.bind(args, kwargs if code.more else {k: v for k, v in kwargs.items() if k in code.parameters})
        except Misuse as error:
            raise Rejected(str(error), "Give the macro the arguments that it takes.") from None
        kinds = {name: last_name(annotation) for name, annotation in annotated_parameters(code.node).items()}
        for name in code.parameters:
            value = scope[name]
            if kinds.get(name) in ("Ref", "Var") and type(value) is Load:
                scope.cells[name] = value
            elif isinstance(value, Expr) or (type(value) is Buffer and value.name == "buffer"):
                tracer.bind(scope, name, value)
        return self.run(scope, TracedCompiler)


def _plain(function: Any) -> Function:
    if not isinstance(known(function), Function):
        raise Unknown("a TileLang decorator is applied to something other than a function")
    return function  # type: ignore[no-any-return]


def _is_assignable(target: ast.expr) -> bool:
    if isinstance(target, ast.Tuple):
        return all(map(_is_assignable, target.elts))
    return isinstance(target, ast.Name | ast.Subscript)


@lru_cache(maxsize=16)
def _unsupported(definition: ast.AST) -> str:
    for node in statements(definition):
        targets = getattr(node, "targets", None) or [getattr(node, "target", None)]
        if isinstance(node, ast.For | ast.While) and node.orelse:
            return f"a loop's `else` (line {node.lineno})"
        if isinstance(node, ast.Assign | ast.AnnAssign | ast.For) and not all(map(_is_assignable, targets)):
            return f"assigning to an attribute, a list or a starred name (line {node.lineno})"
        if isinstance(node, ast.FunctionDef | ast.ClassDef) and (found := _unsupported(node)):
            return found
    return ""


def _rewritten(function: Any) -> Function:
    """TileLang rewrites the whole of a function when it is decorated, even the lines that will never run."""
    if found := _unsupported(_plain(function).code.node):
        raise Refused("NotImplementedError", f"TileLang cannot rewrite {found}", "Move it to a plain function.")
    return function  # type: ignore[no-any-return]


def _inline(func: Any) -> Macro:
    return Macro(_plain(func).code, func.scope, func.defaults)


def _macro(func: Any = None) -> Any:
    return _macro if func is None else _inline(_rewritten(func))


def _prim_func(func: Any = None, **_: Any) -> Any:
    if func is None:
        return _prim_func
    around = _rewritten(func).scope
    untyped = func.code.parameters.keys() - func.code.annotations.keys() - {*func.defaults}
    if func.code.node.args.posonlyargs or (untyped and untyped - declared_parameters(func.code.node)):
        message = "a T.prim_func takes no parameter that is positional-only or has no type"
        raise Refused("TypeError", message, "Annotate each one, as in A: T.Tensor(shape, dtype), and use no `/`.")
    if type(around) is Scope:  # TileLang traces at once, so later changes to the factory's names do not count
        spend(len(around))
        around = Scope(around.parent, around)
    return PrimFunc(Function(func.code, around, func.defaults))


def jit(func: Any = None, *, pass_configs: Any = None, out_idx: Any = None, **_: Any) -> Any:
    if func is None:
        return partial(jit, pass_configs=pass_configs, out_idx=out_idx)
    if isinstance(func, PrimFunc | list | int):
        fix = "Decorate the function that returns the prim_func, and give out_idx by name; or use tilelang.compile."
        raise Refused("TypeError", "tilelang.jit takes a Python function, and this is not one", fix)
    return Jit(_rewritten(func), pass_configs, out_idx=out_idx)


def autotune(func: Any = None, *, configs: Any = None, **_: Any) -> Any:
    if func is None:
        return partial(autotune, configs=configs)
    return replace(func, configs=configs) if isinstance(func, Jit) else func


def compile_kernel(func: Any = None, out_idx: Any = None, *args: Any, pass_configs: Any = None, **_: Any) -> Any:
    """`tilelang.compile`."""
    if not isinstance(func, PrimFunc):
        return func
    return Compiled(PrimFunc(func.function, func.pass_configs if pass_configs is None else pass_configs, out_idx), {})


def _meta_class(cls: Class) -> Class:
    """Methods that store to a buffer become macros."""
    for name, value in cls.attributes.items() if isinstance(cls, Class) and cls.is_users else ():
        if type(value) is Function and not name.startswith("__") and isinstance(value.code.node, ast.FunctionDef):
            nodes = [inner for statement in value.code.node.body for inner in own_nodes(statement)]
            spend(len(nodes))
            if any(isinstance(node, ast.Subscript) and type(node.ctx) is ast.Store for node in nodes):
                changing(cls).attributes[name] = _inline(value)
    return cls


def _with_attr(program: PrimFunc, key: Any, value: Any = None) -> PrimFunc:
    return replace(program, pass_configs=value) if key == "tilelang_pass_configs" else program


ATTRIBUTES[PrimFunc] = {"with_attr": method(_with_attr)}
ATTRIBUTES[Jit] = dict.fromkeys(("compile", "get_tir", "jit_impl"), lambda kernel: kernel)

NAMES: dict[str, Any] = {
    "prim_func": _prim_func,
    "macro": _macro,
    "inline": _inline,
    "meta_class": _meta_class,
    "PrimExpr": BuiltinClass("PrimExpr", known, Expr),
    "PrimFunc": BuiltinClass("PrimFunc", known, PrimFunc),
}
