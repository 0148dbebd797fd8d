"""From a function's name and some settings to its kernels: call the factories, then trace what they give."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any

from tilemodel.core.errors import InputError
from tilemodel.core.sizes import parse_size
from tilemodel.core.spans import Span, line_at
from tilemodel.frontend.arguments.binding import Binding
from tilemodel.frontend.arguments.supply import Supply
from tilemodel.frontend.discovery import eager_parameters
from tilemodel.frontend.failures import FAILURES, MissingArguments, Unknown, describe, is_certain, is_limit
from tilemodel.frontend.language.configs import pass_configs
from tilemodel.frontend.language.decorators import Compiled, Jit, PrimFunc
from tilemodel.frontend.python.attributes import get_attribute
from tilemodel.frontend.python.classes import Class, Field
from tilemodel.frontend.python.functions import Code, Function, Partial
from tilemodel.frontend.python.values import MISSING, Opaque, Scope, kind_of, known, lost
from tilemodel.frontend.run import RUN, spend
from tilemodel.frontend.settings import Settings
from tilemodel.frontend.signature import check_sizes, indirect_constant, outputs_of
from tilemodel.frontend.simplify import drop_unused_lets
from tilemodel.frontend.traced import TracedCompiler, declare
from tilemodel.frontend.tracer import Tracer, current, tracing
from tilemodel.ir.errors import Rejected
from tilemodel.ir.expressions import Var
from tilemodel.ir.statements import Kernel, Unresolved

_MAX_FACTORIES = 8
_STEPS_PER_ARGUMENT = 10


def _reach(code: Code) -> None:
    """Until its body is read, whatever happens is at the function's definition."""
    run, module = RUN.get(), code.compiler.module
    run.line = line_at(code.node.lineno if module.is_main else run.line, module.span(code.node))


def _check_eager(function: Function, out_idx: Any) -> None:
    _reach(function.code)
    if out_idx is not None and not isinstance(out_idx, Opaque):
        raise Rejected("out_idx is only for a function that returns a T.prim_func", "Make the outputs with T.empty.")
    if name := indirect_constant(function.code.node):
        fix = f"Use plain {name} in a tensor's shape, or make it a parameter of the function."
        raise Rejected(f"the T.const {name} is no size or stride of any argument", fix)


class Entry:
    """One reading of one function."""

    def __init__(self, name: str, settings: Settings, supply: Supply) -> None:
        self.name = name
        self.settings = settings
        self.binding = Binding(settings, supply)
        self.pass_configs: list[Any] = [self.binding.call.pass_configs]  # innermost last
        self.is_eager = False
        self.option_uses: set[tuple[str, Span | None]] = set()

    def kernels(self, names: Scope) -> list[Kernel]:
        """Reading goes on past an argument that has no value, so that all such are asked for at once."""
        try:
            return self._kernels(names)
        finally:
            if self.binding.missing:
                raise MissingArguments(self.name, list(dict.fromkeys(self.binding.missing)))

    def _kernels(self, names: Scope) -> list[Kernel]:
        first, *rest = self.name.split(".")
        value = names[first]
        for inner in rest:
            value = self._inner(value, inner)
        for _ in range(_MAX_FACTORIES):
            if isinstance(value, PrimFunc):
                return self._trace(value.function, {}, value.pass_configs, value.out_idx)
            given: Mapping[str, Any] = {}
            if isinstance(value, Compiled):
                given, value = value.arguments, value.program
            function = value.function if isinstance(value, Jit) else value
            is_function, is_jit = isinstance(function, Function), isinstance(value, Jit)
            if is_function and (at_launch := eager_parameters(function.code.node, is_jit)) is not None:
                self.is_eager = True
                _check_eager(function, getattr(value, "out_idx", None))
                return self._trace(function, self._arguments(value, given, at_launch))
            value = value if isinstance(value, PrimFunc) else self._made_by(value, given)
        raise Unknown(f"{self.name} keeps returning functions, and no kernel")

    def _made_by(self, factory: Any, given: Mapping[str, Any]) -> Any:
        """Return what `factory` returns; if that is no kernel, as in a test or a `main`, the last one that it made."""
        defined = RUN.get().defined
        defined.clear()
        returned = self._call(factory, given)
        if isinstance(returned, (Function, Partial, Jit, PrimFunc, Compiled)):
            return returned
        made = [value for value in defined.values() if isinstance(value, (Jit, PrimFunc, Compiled))]
        return made[-1] if made else returned

    def _inner(self, outer: Any, name: str) -> Any:
        if isinstance(outer, Class):
            member = outer.member(name)
            needs_instance = isinstance(member, Function) and member.code.positional[:1] == ["self"]
            return get_attribute(self._call(outer, {}), name) if needs_instance else member
        defined = RUN.get().defined
        defined.pop(name, None)
        returned = self._call(outer, {})
        if name in defined:
            return defined[name]
        known(returned)
        raise InputError(f"with these arguments, {self.name.rpartition('.')[0]} does not define {name}")

    def _call(self, callee: Any, given: Mapping[str, Any]) -> Any:
        if isinstance(callee, Class) and callee.has_fields:
            defaults = {name: callee.lookup(name) for name in callee.fields}
            values = self.binding.bind(None, defaults, defaults)
            return callee(**{name: value for name, value in values.items() if not isinstance(value, Field)})
        if isinstance(callee, Class):
            start = callee.member("__init__")
            return callee(**self._arguments(start, {}, {"self"})) if isinstance(start, Function) else callee()
        if isinstance(callee, Partial) and isinstance(callee.function, Function):
            bound = set(callee.function.code.positional[: len(callee.args)])
            return callee(**self._arguments(callee.function, callee.kwargs, bound))
        if isinstance(callee, Jit):
            made = callee.function(**self._arguments(callee, given, set()))
            return replace(made, out_idx=callee.out_idx) if isinstance(made, PrimFunc) else made
        if not isinstance(known(callee), Function):
            raise Unknown(f"{self.name} gives {kind_of(callee)}, not a kernel")
        return callee(**self._arguments(callee, given, set()))

    def _arguments(self, callee: Jit | Function, given: Mapping[str, Any], skipped: set[str]) -> dict[str, Any]:
        """What a call on the way to the kernel has `given` is kept. The rest are bound."""
        function = callee.function if isinstance(callee, Jit) else callee
        code, settings = function.code, self.settings
        spend(_STEPS_PER_ARGUMENT * len(code.parameters))
        _reach(code)
        if isinstance(callee, Jit):
            self.pass_configs.append(callee.pass_configs)
        names = [name for name in code.parameters if name not in skipped]
        defaults = {name: function.defaults.get(name, MISSING) for name in names if name not in given}
        values = {name: given[name] for name in names if name in given}
        values |= self.binding.bind(function, defaults, code.parameters, getattr(callee, "configs", None))
        if code.more:
            self.binding.takers |= {name: [None] for name in settings.unused}
            values |= {name: settings.take(name, MISSING) for name in list(settings.unused)}
        return values

    def _constants(self, function: Function, names: list[str]) -> list[Any]:
        known_already = {name: self.settings.parameters[name] for name in names if name in self.settings.parameters}
        unbound = dict.fromkeys((name for name in names if name not in known_already), MISSING)
        values = known_already | self.binding.bind(function, unbound, names)
        self.settings.constants.update(names)
        return [values[name] if isinstance(values[name], Opaque) else parse_size(values[name], name) for name in names]

    def _trace(
        self, function: Function, arguments: dict[str, Any], own_pass_configs: Any = None, out_idx: Any = None
    ) -> list[Kernel]:
        run = RUN.get()
        tracer = Tracer(run, self.name, partial(self._constants, function) if self.is_eager else None)
        code, self.option_uses = function.code, tracer.option_uses
        scope = Scope(function.scope, function.defaults | arguments)
        _reach(code)
        with tracing(tracer):
            for name in code.parameters:
                if name not in arguments:
                    self._declare(function, scope, name)
            returned = function.run(scope, TracedCompiler)
        try:
            # The decorator's settings win over the body's, and a configuration's own over both.
            layers = (own_pass_configs, *reversed(self.pass_configs), self.settings.given.get("pass_configs"))
            for layer in layers:
                tracer.pass_configs |= pass_configs(layer)
        except Unknown as failure:
            tracer.unresolved(f"the pass configs are not known: {describe(failure)}")
        self.settings.unused.pop("pass_configs", None)
        unresolved = [statement for statement in tracer.outside if isinstance(statement, Unresolved)]
        if not tracer.kernels:
            run.line = unresolved[0].line if unresolved else run.line
            raise Unknown(unresolved[0].cause if unresolved else f"{self.name} has no `with T.Kernel(...)`")
        if schedule := next((cause for cause in tracer.causes if "annotate_ws_schedule" in cause), None):
            raise Unknown(schedule)  # it rewrites the whole kernel, so not even a refusal could be trusted
        for number, kernel in enumerate(tracer.kernels, start=1):
            kernel.name += f" (launch {number})" * (len(tracer.kernels) > 1)
            kernel.pass_configs = tracer.pass_configs
            if tracer.has_lets:
                drop_unused_lets(kernel.body, set())
            kernel.body = [*unresolved, *kernel.body]
        if not tracer.causes:
            _reach(code)
            parameters = [tracer.parameters.get(name, arguments.get(name)) for name in code.parameters]
            parameters = [tracer.matched.get(given, given) if type(given) is Var else given for given in parameters]
            outputs = outputs_of(parameters, out_idx, tracer.empties, returned)
            if not any(isinstance(parameter, Opaque) for parameter in parameters):
                check_sizes([*parameters, *tracer.matched], outputs, tracer.kernels)
        return tracer.kernels

    @staticmethod
    def _declare(function: Function, scope: Scope, name: str) -> None:
        current().parameters[name] = Opaque(f"the parameter {name} has no type that the reader knows")
        scope.setdefault(name, current().parameters[name])
        if annotation := function.code.annotations.get(name):
            try:
                declare(scope, name, annotation(function.scope))
            except FAILURES as failure:
                if is_certain(failure) or is_limit(failure) or isinstance(failure, InputError):
                    raise
                scope[name] = lost(failure)
