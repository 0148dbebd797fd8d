"""Configurations that need no tracing, because they differ from an earlier one only in an option.

An autotuner sweeps `num_stages`, `threads` and the block order for every tile. If a parameter is mentioned nowhere but
as such an option, it can change nothing else in the kernel. So the earlier kernel serves, with that option replaced.
"""

from __future__ import annotations

import ast
import marshal
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from functools import lru_cache
from typing import Any, NamedTuple

from tilemodel.core.sizes import MAX_SIZE
from tilemodel.core.spans import Span
from tilemodel.frontend.discovery import last_name
from tilemodel.frontend.entry import Entry
from tilemodel.frontend.language.frames import thread_counters
from tilemodel.frontend.reading import Reading
from tilemodel.frontend.run import MAX_STEPS
from tilemodel.hardware.targets import MAX_THREADS_PER_BLOCK
from tilemodel.ir.statements import Kernel, Loop, Statement

_OPTION_OF = {"Pipelined": "num_stages", "Kernel": "threads", "use_swizzle": "enable"}
_MARSHAL_VERSION = 2  # the last whose bytes depend on the values alone

Question = tuple[Any, ...]  # all that a reading depends on besides its settings


class _Option(NamedTuple):
    """A `parameter` that is only ever the `keyword` of the statements at `spans`."""

    parameter: str
    keyword: str
    spans: frozenset[Span]


class _Traced(NamedTuple):
    reading: Reading
    settings: Mapping[str, Any]
    options: dict[str, _Option]  # by the key that sets each


class Retuner:
    """Keeps a file's latest readings, as many as took MAX_STEPS to trace."""

    def __init__(self) -> None:
        self._traced: dict[object, _Traced] = {}
        self._option_keys: set[str] = set()
        self._steps = 0

    def keep(self, question: Question, settings: Mapping[str, Any], reading: Reading, entry: Entry) -> None:
        options = dict(_options(settings, reading, entry))
        self._option_keys.update(options)
        reading.varies_block_order = any(option.keyword == "enable" for option in options.values())
        if options and (key := self._key(question, settings)):
            self._steps += reading.steps
            if self._steps > MAX_STEPS:
                self._traced, self._steps = {}, reading.steps
            self._traced[key] = _Traced(replace(reading), dict(settings), options)

    def retuned(self, question: Question, settings: Mapping[str, Any]) -> Reading | None:
        """What tracing would give, if that follows from a reading that was kept."""
        traced = self._traced.get(self._key(question, settings)) if self._traced else None
        if traced is None:
            return None
        changes = {}
        for key in self._option_keys & settings.keys():
            value, before = settings[key], traced.settings[key]
            if not _is_alike(value, before) or (value != before and key not in traced.options):
                return None
            if value != before:
                changes[traced.options[key]] = value
        kernel: Kernel | None = traced.reading.kernels[0]
        for keyword, change in _CHANGES.items():
            for option, value in changes.items():
                kernel = kernel and change(kernel, option.spans, value) if option.keyword == keyword else kernel
        arguments = traced.reading.arguments | {option.parameter: value for option, value in changes.items()}
        return replace(traced.reading, kernels=[kernel], arguments=arguments) if kernel else None

    def _key(self, question: Question, settings: Mapping[str, Any]) -> bytes | None:
        """All but the options' values. Marshalling tells 1 from True, and refuses what is not plain data."""
        fixed = [(key, None if key in self._option_keys else value) for key, value in settings.items()]
        try:
            return marshal.dumps((question, fixed), _MARSHAL_VERSION)
        except ValueError:
            return None


def _is_alike(value: object, other: object) -> bool:
    return type(value) is type(other) and type(value) in (int, bool)


def _options(settings: Mapping[str, Any], reading: Reading, entry: Entry) -> Iterator[tuple[str, _Option]]:
    is_plain = not reading.configurations and len(reading.spellings) + len(reading.unused) == len(settings)
    if len(reading.kernels) != 1 or not is_plain:
        return
    for parameter, key in reading.spellings.items():
        takers, value = entry.binding.takers.get(parameter, ()), reading.arguments.get(parameter)
        is_as_given = _is_alike(value, settings.get(key)) and value == settings[key]
        if not is_as_given or len(takers) != 1 or not takers[0]:
            continue
        code = takers[0].code
        if parameter in code.parameters and (found := _handed_on(code.node).get(parameter)):
            option = _Option(parameter, found[0], frozenset(map(code.compiler.module.span, found[1])))
            # Tracing must have met TileLang's own function at each place. Only a loop's option is no one else's.
            met = {span for keyword, span in entry.option_uses if keyword == option.keyword}
            if met == option.spans or (met > option.spans and option.keyword == "num_stages"):
                yield key, option


@lru_cache(maxsize=64)
def _handed_on(function: ast.FunctionDef | ast.Lambda) -> dict[str, tuple[str, list[ast.stmt]]]:
    """The names that a function mentions only as one kind of option, with its keyword and its statements."""
    if isinstance(function, ast.Lambda):
        return {}
    given: dict[ast.AST, tuple[str, ast.stmt]] = {}
    mentions: dict[str, list[ast.AST]] = {}
    for node in (inner for line in function.body for inner in ast.walk(line)):
        if isinstance(node, ast.For | ast.With | ast.Expr) and isinstance(call := _header(node), ast.Call):
            wanted = _OPTION_OF.get(last_name(call.func))
            given |= {keyword.value: (wanted, node) for keyword in call.keywords if wanted and keyword.arg == wanted}
        for field in ("id", "arg", "name", "asname") if type(node) is not ast.keyword else ():
            mentions.setdefault(getattr(node, field, ""), []).append(node)
    found = {}
    for name, nodes in mentions.items() if function.name not in mentions else ():
        if all(node in given for node in nodes) and len({given[node][0] for node in nodes}) == 1:
            found[name] = given[nodes[0]][0], [given[node][1] for node in nodes]
    return found


def _header(statement: ast.For | ast.With | ast.Expr) -> ast.expr:
    if isinstance(statement, ast.With):
        return statement.items[0].context_expr
    return statement.iter if isinstance(statement, ast.For) else statement.value


# Each of these gives None for a value that tracing has to judge.


@lru_cache(maxsize=16)  # so that kernels with the same stages share one body
def _with_stages(kernel: Kernel, spans: frozenset[Span], stages: int) -> Kernel | None:
    def restaged(statement: Statement) -> Statement:
        if not statement.bodies:
            return statement
        changes: dict[str, Any] = (
            {"stages": int(stages)} if type(statement) is Loop and _is_at(statement, spans) else {}
        )
        for field, body in zip(("body", "orelse"), statement.bodies, strict=False):
            if (inner := [*map(restaged, body)]) != body:
                changes[field] = inner
        return replace(statement, **changes) if changes else statement  # type: ignore[type-var]

    return replace(kernel, body=[*map(restaged, kernel.body)]) if 0 <= stages <= MAX_SIZE else None


def _is_at(loop: Loop, spans: frozenset[Span]) -> bool:
    return loop.span is not None and loop.span.written in spans


def _with_threads(kernel: Kernel, _: frozenset[Span], threads: int) -> Kernel | None:
    if not 0 < threads <= MAX_THREADS_PER_BLOCK:
        return None
    extents = int(threads), 1, 1
    return replace(kernel, thread_extents=extents, thread_variables=thread_counters(extents))


def _with_swizzle(kernel: Kernel, _: frozenset[Span], enable: int) -> Kernel | None:
    others = {name: value for name, value in kernel.annotations.items() if name != "use_swizzle"}
    return None if enable else replace(kernel, annotations=others)


_CHANGES: dict[str, Callable[[Kernel, frozenset[Span], int], Kernel | None]] = {
    "num_stages": _with_stages,
    "threads": _with_threads,
    "enable": _with_swizzle,
}
