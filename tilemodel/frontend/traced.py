"""Statements in a kernel or macro, which TileLang rewrites so that they build a program instead of running."""

from __future__ import annotations

import ast
import re
from collections.abc import Callable
from contextlib import nullcontext
from functools import partial
from typing import Any

from tilemodel.core.errors import InputError
from tilemodel.core.reasons import Finding
from tilemodel.core.sizes import counted
from tilemodel.frontend.discovery import assigned_names, statements
from tilemodel.frontend.failures import Unknown, describe, is_certain, is_limit
from tilemodel.frontend.language.frames import Frame, LoopFrame, ThreadBinding, serial
from tilemodel.frontend.operands import check_literal
from tilemodel.frontend.python.attributes import get_item, refuse_indexed_scalar, set_item, subscript_buffer
from tilemodel.frontend.python.expressions import Assign
from tilemodel.frontend.python.functions import BREAK, CONTINUE, Evaluate, Execute
from tilemodel.frontend.python.operators import BINARY, condition, scalar, symbolic
from tilemodel.frontend.python.statements import PlainCompiler, iterate
from tilemodel.frontend.python.values import Opaque, Proved, Scope, items, known
from tilemodel.frontend.regions import check_live, refuse_unset
from tilemodel.frontend.run import checked
from tilemodel.frontend.tracer import current
from tilemodel.ir.arithmetic import dtype_of, negate, select
from tilemodel.ir.buffers import GLOBAL, Buffer, Load, Region, element_lanes
from tilemodel.ir.errors import Rejected
from tilemodel.ir.expressions import Expr, Op, Var
from tilemodel.ir.operations import counter
from tilemodel.ir.statements import Call, If, Loop, Statement, Store, While, walk

_IN_KERNEL_LOOP = "<in a kernel loop>"
_WIDEST_VECTOR_BITS = 256
_SCALAR_PARAMETERS = r"bool|handle|u?int(8|16|32|64)|float(16|32|64)"  # what a call can pass (make_packed_api.cc:693)


def _condition(value: Any, check: Callable[[Any], Any] = condition) -> Any:
    """Return an expression, for a condition that is decided at run time, or else True or False."""
    return check(value) if isinstance(value, (Expr, Buffer)) else bool(value)


def _needs_bool(branch: If) -> bool:
    """An `if` takes a number until a pass negates it for the `else`, or joins it to the bounds of an access."""
    has_access = any(any(statement.accesses()) for statement in walk(branch.body))
    return bool(branch.orelse) or (has_access and type(branch.condition) is not Var)


def _store(owner: Any, key: Any, value: Any) -> None:
    refuse_indexed_scalar(owner)
    if type(owner) is not Buffer:
        return set_item(known(owner), key, value)
    element = subscript_buffer(owner, key)
    if not isinstance(element, Load):
        return current().emit(_vector_store(element, value))
    if isinstance(value, int | float):
        check_literal(value, owner.dtype if "float" in owner.dtype else "")
    return current().emit(Store(owner, element.indices, _with_lanes(scalar(value), element_lanes(owner.dtype))))


def _with_lanes(value: Any, lanes: int) -> Any:
    """A store converts its value's dtype, but neither repeats a scalar nor cuts a vector."""
    if element_lanes(dtype_of(value)) != lanes:
        message = f"a value of {dtype_of(value)} is assigned to {counted(lanes, 'lane')}"
        raise Rejected(message, "Give both sides as many lanes. T.fill repeats one value.")
    return value


def _vector_store(destination: Region, value: Any) -> Loop:
    """`a[i : i + 4] = b[j : j + 4]` is one wide access on each side, as a vectorized loop is."""
    lanes = destination.extents[-1]
    lane = counter("lane", "loop", lanes)

    def element(region: Region) -> Load:
        if region.extents != (1,) * (len(region.extents) - 1) + (lanes,):
            raise Unknown("this assignment to a slice of a buffer is not modelled")
        return Load(region.buffer, (*region.starts[:-1], region.starts[-1] + lane))

    bits = lanes * destination.buffer.bits if isinstance(lanes, int) else 0
    if bits.bit_count() != 1 or destination.buffer.bits < 8:
        raise Unknown(f"a vector of {lanes} {destination.buffer.dtype} elements is not modelled")
    if bits > _WIDEST_VECTOR_BITS:
        message = f"an assignment to a slice is one vector, of at most {_WIDEST_VECTOR_BITS} bits, and this has {bits}"
        raise Rejected(message, "Use T.copy, or a T.vectorized loop.")
    all_lanes = bits // destination.buffer.bits * element_lanes(destination.buffer.dtype)
    stored = element(value) if isinstance(value, Region) else _with_lanes(scalar(value), all_lanes)
    store = Store(destination.buffer, element(destination).indices, stored, current().run.line)
    return Loop(lane, 0, lanes, [store], "vectorized")


def _arm(value: Evaluate, scope: Scope) -> Any:
    """Evaluate what only a run-time condition leads to, where no statement can be emitted."""
    tracer = current()
    outer, tracer.is_in_condition = tracer.is_in_condition, True
    try:
        return value(scope)
    finally:
        tracer.is_in_condition = outer


class TracedCompiler(PlainCompiler):
    def function_body(self, node: ast.FunctionDef | ast.Lambda) -> Execute:
        body = super().function_body(node)
        lines = list(statements(node)) if type(node) is ast.FunctionDef else []
        unset = {name: partial(refuse_unset, name) for name in assigned_names(lines) - self.outer_names.keys()}

        def with_locals(scope: Scope) -> Any:
            scope.withdrawn = dict(unset)
            return body(scope)

        return with_locals

    def recover(self, scope: Scope, node: ast.stmt, failure: Exception) -> Any:
        tracer = current()
        certain = is_certain(failure)
        if is_limit(failure) or (not tracer.causes if certain else isinstance(failure, InputError)):
            raise failure
        opaque = self.forget(scope, node, failure)
        if tracer.launch or not isinstance(node, ast.Assign | ast.Assert):
            tracer.unresolved(describe(failure) if self.module.is_main else opaque.cause)
        return None

    @staticmethod
    def negate(value: Any) -> Any:
        return checked(negate(_condition(value)))

    def join(self, is_and: bool, left: Evaluate, right: Evaluate) -> Evaluate:
        def joined(scope: Scope) -> Any:
            value = _condition(left(scope))
            if isinstance(value, Expr):
                return symbolic("and" if is_and else "or", value, condition(_arm(right, scope)))
            return right(scope) if value == is_and else value

        return joined

    def IfExp(self, node: ast.IfExp) -> Evaluate:
        test, then, otherwise = map(self.expression, (node.test, node.body, node.orelse))

        def choose(scope: Scope) -> Any:
            holds = _condition(test(scope))
            if isinstance(holds, Expr):
                return checked(select(holds, scalar(_arm(then, scope)), scalar(_arm(otherwise, scope))))
            return then(scope) if holds else otherwise(scope)

        return choose

    def Lambda(self, node: ast.Lambda | ast.FunctionDef) -> Evaluate:
        make = super().Lambda(node)
        read = {inner.id for inner in ast.walk(node) if isinstance(inner, ast.Name)} if type(node) is ast.Lambda else ()
        names = [argument.arg for argument in node.args.args if argument.arg in read]

        def function(scope: Scope) -> Any:
            for name in names:
                check_live(scope, name)
            return make(scope)

        return function

    def _bound(self, node: ast.expr, *, is_loop: bool = False) -> Assign:
        """Compile the target of a `for` or a `with`."""
        if isinstance(node, ast.Name):
            name = node.id
            return lambda scope, value: current().bind(
                scope, name, value, is_counter=is_loop and scope[_IN_KERNEL_LOOP]
            )
        if not isinstance(node, ast.Tuple | ast.List):
            return self.target(node)
        unpack = self.unpacking(node, partial(self._bound, is_loop=is_loop))

        def bind_each(scope: Scope, value: Any) -> None:
            values = (value,) if isinstance(value, (Expr, int)) else value  # `as (bx,)` works on a grid with one axis
            if isinstance(values, tuple | list) and len(values) != len(node.elts):
                raise Rejected(f"{len(node.elts)} names are given {len(values)} values", "Give one name to each axis.")
            unpack(scope, values)

        return bind_each

    def assigned(self, node: ast.expr) -> Assign:
        self.nodes += 1
        if isinstance(node, ast.Name):
            name = node.id
            return lambda scope, value: current().assign(
                scope, name, value.variable if type(value) is ThreadBinding else value
            )
        if isinstance(node, ast.Subscript):
            owner, key = self.expression(node.value), self.expression(node.slice)
            return lambda scope, value: _store(owner(scope), key(scope), value)
        if not isinstance(node, ast.Tuple | ast.List):
            return self.target(node)
        unpack = self.unpacking(node, self.assigned)

        def swap(scope: Scope, value: Any) -> None:
            if isinstance(value, (tuple, list)):  # every value is read before any name changes
                value = [current().let("_", item) if type(item) is Load else item for item in items(value)]
            unpack(scope, value)

        return swap

    def AnnAssign(self, node: ast.AnnAssign) -> Execute:
        if node.value or not isinstance(node.target, ast.Name):
            return super().AnnAssign(node)
        name, annotation = node.target.id, self.expression(node.annotation)
        return lambda scope: declare(scope, name, annotation(scope), is_copied=True)

    def AugAssign(self, node: ast.AugAssign) -> Execute:
        if not isinstance(node.target, ast.Subscript):
            return super().AugAssign(node)
        apply = BINARY[type(node.op)]
        owner, key, operand = map(self.expression, (node.target.value, node.target.slice, node.value))

        def update(scope: Scope) -> None:
            container, place = owner(scope), key(scope)
            _store(container, place, apply(get_item(container, place), operand(scope)))

        return update

    def Expr(self, node: ast.Expr) -> Execute:
        value = self.expression(node.value)

        def evaluate(scope: Scope) -> None:
            """An operation counts only when it stands as a statement; a plain helper that drops one emits nothing."""
            tracer, result = current(), value(scope)
            if isinstance(result, Statement):
                tracer.emit(result)
            elif type(result) is Op:
                tracer.emit(Call(result.name, result.args))
            elif isinstance(result, Frame):
                raise Unknown("a frame that is entered without `with` or `for` is not modelled")
            elif result is not None:
                known(result)

        return evaluate

    def If(self, node: ast.If) -> Execute:
        test, body, orelse = self.expression(node.test), self.block(node.body), self.block(node.orelse)

        def branch(scope: Scope) -> Any:
            value = test(scope)
            holds = _condition(value, scalar)
            if type(value) is Proved:  # it is still a run-time `if` to the tracer
                with current().names_region() as region:
                    signal = body(scope) if holds else orelse(scope)
                    region.numbers.clear()
                    return signal
            if not isinstance(holds, Expr):
                return body(scope) if holds else orelse(scope)
            tracer, statement = current(), If(holds, [], [])
            tracer.emit(statement)
            with tracer.names_region() as region:
                tracer.holding.append(holds)
                try:
                    tracer.inside(statement.body, body, scope)
                finally:
                    tracer.holding.pop()
                region.begin_else()
                tracer.inside(statement.orelse, orelse, scope)
            if holds.dtype != "bool" and _needs_bool(statement):
                tracer.run.line = statement.line
                condition(holds)
            return None

        return branch

    def For(self, node: ast.For) -> Execute:
        assign, source = self._bound(node.target, is_loop=True), self.expression(node.iter)
        body, orelse = self.block(node.body), self.block(node.orelse)

        def loop(scope: Scope) -> Any:
            values = source(scope)
            if type(values) is range:
                values = serial(values.start, values.stop, values.step)
            outer = scope.get(_IN_KERNEL_LOOP)
            scope[_IN_KERNEL_LOOP] = isinstance(values, LoopFrame)
            try:
                if isinstance(values, Expr | Buffer | int):
                    raise Rejected("a loop cannot go over a number or a buffer", "Use T.serial(extent).")
                if not isinstance(values, LoopFrame):
                    return iterate(scope, items(values), assign, body, orelse)
                with current().names_region(node.body) as region:
                    signal = values.enter(current(), lambda value: assign(scope, value) or body(scope))
                    if values.runs_once:
                        region.numbers.clear()
                    return signal
            finally:
                scope[_IN_KERNEL_LOOP] = outer

        return loop

    def While(self, node: ast.While) -> Execute:
        test, body = self.expression(node.test), self.block(node.body)

        def loop(scope: Scope) -> None:
            value = test(scope)
            if isinstance(node.test, ast.Constant) and value:  # any other true constant may be a folded comparison
                raise Rejected("this loop is endless", "Loop on a T.alloc_var that the body changes.")
            if (holds := _condition(value, scalar)) is False:
                return
            tracer, statement = current(), While(holds, [])
            tracer.emit(statement)
            outer, scope[_IN_KERNEL_LOOP] = scope.get(_IN_KERNEL_LOOP), True
            try:
                with tracer.names_region(node.body):
                    tracer.inside(statement.body, body, scope)
            finally:
                scope[_IN_KERNEL_LOOP] = outer

        return loop

    def Break(self, node: ast.Break) -> Execute:
        return lambda scope: current().emit(Call("loop_break")) if scope.get(_IN_KERNEL_LOOP) else BREAK

    def Continue(self, node: ast.Continue) -> Execute:
        return lambda scope: current().emit(Call("loop_continue")) if scope.get(_IN_KERNEL_LOOP) else CONTINUE

    def With(self, node: ast.With) -> Execute:
        first, *others = node.items
        context, assign = self.expression(first.context_expr), self._bound(first.optional_vars or ast.Name("_"))
        body = self.With(ast.With(others, node.body)) if others else self.block(node.body)

        def within(scope: Scope) -> Any:
            frame, tracer = context(scope), current()
            if isinstance(frame, Frame):
                with tracer.names_region() if frame.ends_names else nullcontext() as region:
                    signal = frame.enter(tracer, lambda value: assign(scope, value) or body(scope))
                    if region and not tracer.launch:  # a launch is no condition
                        region.numbers.clear()
                    return signal
            tracer.unresolved(frame.cause if isinstance(frame, Opaque) else "this `with` is not modelled")
            return body(scope)

        return within

    def Assert(self, node: ast.Assert) -> Execute:
        test, fail = self.expression(node.test), self.failed_assertion(node)

        def check(scope: Scope) -> Any:
            value = test(scope)
            if isinstance(value, Expr):
                return current().emit(Call("assert", (value,)))
            return None if isinstance(value, Opaque) or value else fail(scope)

        return check


def declare(scope: Scope, name: str, annotation: Any, *, is_copied: bool = False) -> None:
    """Make `name` a parameter of the kernel, if `annotation` is the type of a tensor or of a run-time scalar."""
    tracer = current()
    if type(annotation) is Buffer and annotation.scope == GLOBAL:
        if not is_copied and (first := tracer.annotations.setdefault(annotation, name)) != name:
            message = f"{first} and {name} are annotated with one T.Tensor object, so the kernel uses {name} for both."
            fix = "Write T.Tensor(...) anew for each parameter."
            tracer.faults.append(Finding("error", "parameters-aliased", message, fix, tracer.run.line))
        tensor = Buffer(name, annotation.shape, annotation.dtype, GLOBAL, tracer.run.line, annotation.strides)
        scope[name] = tensor
        tracer.tensors.append(tensor)
    elif isinstance(annotation, Opaque) or type(annotation) is Var:
        scope[name] = annotation
    elif make := getattr(annotation, "as_parameter", None):
        scope[name] = make(name)
    else:
        return
    if type(scope[name]) is Var and not re.fullmatch(_SCALAR_PARAMETERS, scope[name].dtype):
        message = f"{name} is a scalar parameter of {scope[name].dtype}, which a call cannot pass"
        raise Rejected(message, "Declare it as T.float32 or T.int32, and cast it in the kernel.")
    tracer.parameters[name] = scope[name]
