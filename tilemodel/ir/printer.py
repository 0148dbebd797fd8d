"""A kernel as text that reads like TileLang. It is for reading, and does not run."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from tilemodel.core.report import printable
from tilemodel.ir import statements as s
from tilemodel.ir.arithmetic import substitute
from tilemodel.ir.buffers import Buffer, Load, Pointer, Region
from tilemodel.ir.expressions import Affine, Index, Op, Var
from tilemodel.ir.tree import Guard, Node, Phase

Remarks = Mapping[s.Statement | Buffer, str]
Values = Mapping[Var, Index]

_INDENT = "    "
_INFIX = {
    "add": "+",
    "sub": "-",
    "mul": "*",
    "div": "/",
    "floordiv": "//",
    "floormod": "%",
    "shift_left": "<<",
    "shift_right": ">>",
    "and": "and",
    "or": "or",
    "lt": "<",
    "le": "<=",
    "gt": ">",
    "ge": ">=",
    "eq": "==",
    "ne": "!=",
}
_GEMM_FLAGS = ("transpose_A", "transpose_B", "clear_accum")


def format_kernel(kernel: s.Kernel, body: Iterable[Node], threads: int, remarks: Remarks) -> str:
    """`body` is the kernel's, as the passes have left it. A remark becomes a comment on each line of its subject."""
    blocks = f" as ({_names(kernel.block_variables)})" if kernel.block_variables else ""
    lines = [f"with T.Kernel({_arguments(kernel.grid, {'threads': threads}, {})}){blocks}:"]
    for buffer in dict.fromkeys((*kernel.buffers, *(subject for subject in remarks if type(subject) is Buffer))):
        allocator = "shared" if buffer.is_shared else buffer.scope.rpartition(".")[2]
        text = f"{buffer.name} = T.alloc_{allocator}({_arguments((buffer.shape, buffer.dtype), {}, {})})"
        lines.append(_INDENT + _remarked(text, remarks.get(buffer)))
    lines += (_INDENT + line for line in _lines(body, {}, remarks))
    return "\n".join(map(printable, lines))


def _remarked(text: str, remark: str | None) -> str:
    return f"{text}  # {remark}" if remark else text


def _lines(nodes: Iterable[Node], outer: Values, remarks: Remarks) -> Iterator[str]:
    for node in nodes:
        statement = node.statement
        values = {**outer, **{variable: substitute(value, outer) for variable, value in node.values.items()}}
        body = list(_lines(node.body, values, remarks))
        if type(statement) in (Phase, Guard) and not (body and _heading(node, values)):
            yield from body
            continue
        yield _remarked(_heading(node, values), remarks.get(statement))
        yield from (_INDENT + line for line in body or ["pass"] * bool(statement.bodies))
        if node.orelse:
            yield "else:"
            yield from (_INDENT + line for line in _lines(node.orelse, values, remarks))


def _heading(node: Node, values: Values) -> str:
    """A statement's first line."""

    def text(value: object) -> str:
        return format_value(value, values)

    def call(name: str, args: Iterable[object], options: s.Options) -> str:
        return f"T.{name}({_arguments(args, options, values)})"

    match statement := node.statement:
        case s.Copy() | s.Atomic():
            name = statement.kind if type(statement) is s.Copy else f"atomic_{statement.kind}"
            sides = statement.source, statement.destination
            return call(name, sides if type(statement) is s.Copy else sides[::-1], statement.options)
        case s.Gemm():
            given = statement.transpose_a, statement.transpose_b, statement.clear_accum
            flags = {name: flag for name, flag in zip(_GEMM_FLAGS, given, strict=True) if flag}
            policy = {} if statement.policy == "Square" else {"policy": statement.policy}
            return call(
                statement.kind, (statement.a, statement.b, statement.c), {**flags, **policy, **statement.options}
            )
        case s.Reduce():
            name = statement.kind if statement.kind.startswith("cum") else f"reduce_{statement.kind}"
            options = {"dim": statement.dim, **({} if statement.clear else {"clear": False}), **statement.options}
            return call(name, (statement.source, statement.destination), options)
        case s.Fill():
            return call("fill", (statement.destination, statement.value), {})
        case s.Store():
            return f"{text(Load(statement.buffer, statement.indices))} = {text(statement.value)}"
        case s.Let():
            return f"{statement.variable} = {text(statement.value)}"
        case s.Call():
            return call(statement.name, statement.args, statement.options)
        case s.Loop() if node.trips is None and statement.kind == "pipelined":
            lists = {"order": statement.order, "stage": statement.stage} if statement.order else {}
            loop = call(
                "Pipelined", _range(statement.start, statement.extent), {"num_stages": statement.stages, **lists}
            )
            return f"for {_names([statement.variable])} in {loop}:"
        case s.Loop():
            name, trips = (statement.kind, statement.extent) if node.trips is None else ("serial", node.trips)
            return f"for {_names([statement.variable])} in {call(name, _range(statement.start, trips), {})}:"
        case s.Parallel():
            return f"for {_names(statement.variables)} in {call('Parallel', statement.extents, {})}:"
        case s.If() | s.While() | Guard():
            return f"{'while' if type(statement) is s.While else 'if'} {text(statement.condition)}:"
        case s.Block():
            return f"with {call(statement.name, statement.args, statement.options)}:"
        case Phase():
            return statement.name and f"with {statement.name}:"
    return "..."  # a statement that could not be read


def _names(variables: Iterable[Var]) -> str:
    """A counter that takes only one value has been folded away, and has no name."""
    return ", ".join(variable.name or "_" for variable in variables)


def _range(start: Index, extent: Index) -> tuple[Index, ...]:
    return (extent,) if start == 0 else (start, start + extent)


def _arguments(args: Iterable[object], options: s.Options, values: Values) -> str:
    keywords = (f"{name}={format_value(value, values)}" for name, value in options.items())
    return ", ".join((*(format_value(arg, values) for arg in args), *keywords))


def format_value(value: Any, values: Values) -> str:
    """An expression or a region, with `values` in the place of its variables."""

    def operand(inner: object) -> str:
        is_compound = type(inner) is Affine or (type(inner) is Op and inner.name in _INFIX)
        return f"({format_value(inner, {})})" if is_compound else format_value(inner, {})

    match value := substitute(value, values) if values else value:
        case Affine():
            terms = [operand(term) + f" * {abs(n)}" * (abs(n) != 1) for term, n in value.terms.items()]
            parts = [*zip(value.terms.values(), terms, strict=True), (value.constant, str(abs(value.constant)))]
            signed = "".join(f" {'+' if n > 0 else '-'} {part}" for n, part in parts if n)
            return "-" * signed.startswith(" -") + signed[len(" + ") :]
        case Op() if value.name in _INFIX:
            return f" {_INFIX[value.name]} ".join(map(operand, value.args))
        case Op():
            return f"T.{value.name}({_arguments((*value.args, *[value.dtype] * (value.name == 'cast')), {}, {})})"
        case Load():
            return f"{value.buffer.name}[{_arguments(value.indices, {}, {})}]"
        case Pointer():
            return format_value(value.region, values)
        case Region() if value.is_whole:
            return value.buffer.name
        case Region():
            ends = ([at] if n == 1 else [at, at + n] for at, n in zip(value.starts, value.extents, strict=True))
            axes = (":".join(format_value(end, values) for end in axis) for axis in ends)
            return f"{value.buffer.name}[{', '.join(axes)}]"
        case tuple() | list():
            return f"({_arguments(value, {}, values)}{',' * (len(value) == 1)})"
    return repr(value)
