"""What is told from a file's syntax alone: which functions make kernels, and what they hold and name."""

from __future__ import annotations

import ast
import re
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

_LAUNCHES = ("Kernel", "ClusterKernel", "MixedKernel")
_PARAMETER_TYPES = ("Tensor", "StridedTensor", "Buffer", "ptr", "handle")
_BLOCK_FIELDS = ("body", "orelse", "finalbody", "handlers", "cases")
_STATEMENT_KINDS: list[type[ast.AST]] = [ast.Module, ast.ExceptHandler, ast.match_case, *ast.stmt.__subclasses__()]
_BLOCKS = {kind: [field for field in _BLOCK_FIELDS if field in kind._fields] for kind in _STATEMENT_KINDS}
_Definition = ast.FunctionDef | ast.ClassDef


class Definition(NamedTuple):
    """Where a `def` is. Its `header_lines` go from the first decorator to the end of the parameters."""

    line: int
    column: int
    header_lines: range

    @classmethod
    def of(cls, node: _Definition) -> Definition:
        first = min(part.lineno for part in (node, *node.decorator_list))
        return cls(node.lineno, node.col_offset + 1, range(first, max(node.body[0].lineno, node.lineno + 1)))


def last_name(node: ast.AST) -> str:
    """Return "jit" for each of `jit`, `tilelang.jit`, `tilelang.jit(...)` and `tilelang.jit[...]`."""
    while isinstance(node, (ast.Call, ast.Subscript)):
        node = node.func if isinstance(node, ast.Call) else node.value
    return node.attr if isinstance(node, ast.Attribute) else getattr(node, "id", "")


def first_name(node: ast.AST) -> str:
    """Return "tilelang" for `tilelang.jit(...)`."""
    while isinstance(node, ast.Call | ast.Subscript | ast.Attribute):
        node = node.func if isinstance(node, ast.Call) else node.value
    return getattr(node, "id", "")


def statements(node: ast.AST) -> list[ast.AST]:
    """Return the statements in `node`, in order, but not those inside the functions and classes that it defines."""
    found: list[ast.AST] = []
    pending = [inner for field in _BLOCKS.get(type(node), ()) for inner in getattr(node, field)][::-1]
    while pending:
        found.append(inner := pending.pop())
        if (fields := _BLOCKS[type(inner)]) and not isinstance(inner, _Definition):
            for field in reversed(fields):
                pending += reversed(getattr(inner, field))
    return found


@lru_cache(maxsize=64)  # a statement that cannot be read is met again in each turn of its loop
def own_nodes(node: ast.AST) -> Sequence[ast.AST]:
    """`node` and the nodes in it, without entering the functions and classes that it defines."""
    found, pending = [], [node]
    while pending:
        found.append(inner := pending.pop())
        if not isinstance(inner, (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef, ast.Lambda)):
            pending += ast.iter_child_nodes(inner)
    return found


def assigned_names(nodes: Sequence[ast.AST]) -> set[str]:
    """The names that these statements make local to their function."""
    targets: list[ast.expr] = []
    for node in nodes:
        if isinstance(node, (ast.Assign, ast.For, ast.AugAssign)):
            targets += node.targets if isinstance(node, ast.Assign) else [node.target]
    for target in targets:
        targets += [target.value] if type(target) is ast.Starred else getattr(target, "elts", ())
    return {target.id for target in targets if type(target) is ast.Name}


def _decorated(node: _Definition, *names: str) -> bool:
    return any(last_name(decorator) in names for decorator in node.decorator_list)


def _launches(node: ast.AST) -> bool:
    """Tell whether the function itself has a `with T.Kernel(...)`."""
    contexts = (item.context_expr for line in statements(node) if isinstance(line, ast.With) for item in line.items)
    return any(last_name(context) in _LAUNCHES for context in contexts)


def declared_parameters(node: ast.FunctionDef) -> set[str]:
    """Return the names that the body declares, as in `A: T.Tensor(...)`."""
    declarations = (line for line in node.body if isinstance(line, ast.AnnAssign) and line.value is None)
    return {line.target.id for line in declarations if isinstance(line.target, ast.Name)}


def annotated_parameters(node: ast.FunctionDef | ast.Lambda) -> dict[str, ast.expr]:
    parameters = (*node.args.posonlyargs, *node.args.args, *node.args.kwonlyargs)
    return {parameter.arg: parameter.annotation for parameter in parameters if parameter.annotation}


def _is_launch_type(annotation: ast.expr) -> bool:
    name = last_name(annotation)
    is_scalar = isinstance(annotation, ast.Attribute) and name.startswith(("int", "uint", "float", "bfloat", "bool"))
    return (name in _PARAMETER_TYPES or is_scalar) and first_name(annotation) not in ("torch", "np")


@lru_cache(maxsize=16)
def eager_parameters(node: ast.FunctionDef | ast.Lambda, is_jit: bool) -> set[str] | None:
    """Return the parameters that get their values at launch (tensors and typed scalars), or None if it is not eager."""
    if isinstance(node, ast.Lambda):
        return None
    declared = declared_parameters(node) & {arg.arg for arg in ast.walk(node.args) if isinstance(arg, ast.arg)}
    typed = {name for name, annotation in annotated_parameters(node).items() if _is_launch_type(annotation)}
    at_launch = set() if any(isinstance(line, ast.FunctionDef) for line in statements(node)) else typed | declared
    return at_launch if declared or _launches(node) or (is_jit and at_launch) else None


def argument_names(module: ast.Module, function: str) -> set[str]:
    """Return the parameters and `T.const` sizes of a top-level definition and of everything that it defines."""
    names: set[str] = set()
    for definition in statements(module):
        if isinstance(definition, _Definition) and definition.name == function.partition(".")[0]:
            for node in ast.walk(definition):
                if isinstance(node, ast.FunctionDef) and not _decorated(node, "prim_func", "macro"):
                    parameters = {arg.arg for arg in (*node.args.args, *node.args.kwonlyargs)}
                    names |= parameters - declared_parameters(node)
                elif isinstance(node, ast.Call) and last_name(node) == "const" and node.args:
                    names.update(re.findall(r"\w+", str(getattr(node.args[0], "value", ""))))
    return names


def definitions_of(module: ast.Module, function: str) -> list[_Definition]:
    """Return the definition of each part of `outer.inner`, as far as there is one. The last of a name counts."""
    found: list[_Definition] = []
    for name in function.split("."):
        lines = statements(found[-1] if found else module)
        found += [line for line in lines if isinstance(line, _Definition) and line.name == name][-1:]
    return found


def kernel_names(node: ast.AST) -> list[str]:
    """Return what `--function` can name in a module, function or class: `name`, or `outer.inner`."""
    names = []
    for inner in statements(node):
        if not isinstance(inner, _Definition) or _decorated(inner, "macro", "inline"):
            continue
        if any(first_name(mark) == "triton" for mark in inner.decorator_list):
            continue
        if _decorated(inner, "prim_func"):
            names += [inner.name] if isinstance(node, ast.Module) else [""]
        elif _decorated(inner, "jit", "lazy_jit") or _launches(inner):
            names.append(inner.name)
        else:
            names += [f"{inner.name}.{name}" if name else inner.name for name in kernel_names(inner)]
    return list(dict.fromkeys(names))


def line_of_compile_options(tree: ast.Module) -> int | None:
    """The first line on which the file passes `pass_configs` to a `compile`."""
    calls = (node for node in ast.walk(tree) if isinstance(node, ast.Call))
    compiles = (call for call in calls if last_name(call.func) == "compile")
    return min((call.lineno for call in compiles if "pass_configs" in [k.arg for k in call.keywords]), default=None)
