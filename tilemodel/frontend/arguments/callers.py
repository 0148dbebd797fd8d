"""The calls that a file makes to kernels, found by reading its script, its tests and its wrappers.

Each is read with its inputs unknown, and what reaches a kernel then is certain. If some of that is unknown, it is read
again with its inputs guessed, which gives guesses that agree with each other.
"""

from __future__ import annotations

import ast
import itertools
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

from tilemodel.frontend.arguments.binding import written_down
from tilemodel.frontend.arguments.dialect import OBSERVER, CallerCompiler
from tilemodel.frontend.arguments.guesses import dtypes_for, evaluated, guesses_for
from tilemodel.frontend.arguments.supply import CallSite
from tilemodel.frontend.discovery import annotated_parameters, definitions_of, eager_parameters, last_name, statements
from tilemodel.frontend.failures import FAILURES, Fault
from tilemodel.frontend.language.decorators import Compiled, Jit, PrimFunc
from tilemodel.frontend.language.dtypes import TORCH_TYPES
from tilemodel.frontend.libraries.tensors import Tensor
from tilemodel.frontend.modules import Importer
from tilemodel.frontend.python.classes import Class, Instance
from tilemodel.frontend.python.functions import Function
from tilemodel.frontend.python.values import Opaque, Scope, items
from tilemodel.frontend.run import MAX_STEPS, RUN, running
from tilemodel.frontend.source import Source

_STEPS_PER_CALLER = MAX_STEPS // 10
_MAX_CALLS = 3  # in the kernel's own file, and as many in others
_MAX_CASES = 4  # of a parametrised test
_SITE = "<call site>"  # in the scope of a kernel's factory, and in an object that is one
_TENSOR = re.compile(r"(Union\[|Optional\[|')?(torch\.)?Tensor\b")
_SKIPS = ("skip", "xfail")
_INPUT = Opaque("it comes from outside the file")
_Definition = ast.FunctionDef | ast.ClassDef


def _is_known(value: Any, depth: int = 0) -> bool:
    parts = value.attributes if isinstance(value, Instance) else value
    if isinstance(parts, tuple | list | dict) and depth < 3:
        return all(_is_known(part, depth + 1) for part in (parts.values() if isinstance(parts, dict) else parts))
    return not isinstance(value, Opaque)


def _sizes_of_tensors(node: ast.FunctionDef, arguments: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    """In the eager style, `A: T.Tensor((M, K), dtype)` takes M and K from the tensor that is passed for A."""
    lines = [line for line in node.body if isinstance(line, ast.AnnAssign)]
    declared = annotated_parameters(node) | {last_name(line.target): line.annotation for line in lines}
    named = {last_name(line.targets[0]): line.value for line in node.body if isinstance(line, ast.Assign)}
    for name, annotation in declared.items():
        shape = getattr(arguments.get(name), "shape", None)
        inside = annotation.slice if isinstance(annotation, ast.Subscript) else annotation
        written = next(iter(getattr(inside, "args", None) or getattr(inside, "elts", ())), None)
        written = named.get(written.id) if isinstance(written, ast.Name) else written
        if isinstance(written, ast.IfExp) and type(flag := arguments.get(last_name(written.test))) is bool:
            written = (written.body if flag else written.orelse) if isinstance(written.test, ast.Name) else None
        if isinstance(shape, tuple) and isinstance(written, ast.Tuple | ast.List) and len(written.elts) == len(shape):
            sides = zip(written.elts, shape, strict=True)
            yield from ((side.id, size) for side, size in sides if isinstance(side, ast.Name) and type(size) is int)


def _site_around(scope: Any) -> CallSite | None:
    while isinstance(scope, Scope):
        if _SITE in scope:
            return scope[_SITE]  # type: ignore[no-any-return]
        scope = scope.parent
    return None


class _Observer:
    """One reading of one caller."""

    def __init__(self, callers: Callers, is_guessing: bool) -> None:
        self.callers = callers
        self.caller: Function | None = None
        self.is_guessing = is_guessing
        self.conditions = 0
        self.sites: list[CallSite] = []
        self.visited: set[ast.AST] = set()
        self._seen: set[Compiled] = set()

    def _record(self, name: str, arguments: dict[str, Any], around: CallSite | None) -> CallSite:
        values = {name: value for name, value in arguments.items() if _is_known(value)}
        site = CallSite(
            name, RUN.get().line, values, arguments.keys() - values.keys(), is_conditional=self.conditions > 0
        )
        if around:
            site.values, site.unknown = around.values | values, around.unknown | site.unknown
        self.sites.append(site)
        return site

    def entered(self, node: ast.AST, scope: Scope) -> bool:
        self.visited.add(node)
        if not isinstance(node, ast.FunctionDef) or node not in self.callers.levels:
            # What takes several tensors, and leads to no kernel, is a reference or a comparison.
            is_aside = node in self.callers.definitions and node not in self.callers.wrappers
            return not (is_aside and sum(isinstance(value, Tensor) for value in scope.values()) > 1)
        if _SITE not in scope:
            attributes = scope["self"].attributes if isinstance(scope.get("self"), Instance) else {}
            passed = {name: value for name, value in scope.items() if name != "self"}
            around = attributes.get(_SITE) or _site_around(scope)
            scope[_SITE] = self._record(self.callers.levels[node], passed, around)
            if node.name == "__init__":
                attributes[_SITE] = scope[_SITE]
        return eager_parameters(node, False) is None

    def compiled(self, kernel: Compiled) -> None:
        if kernel in self._seen:
            return
        self._seen.add(kernel)
        program, function = kernel.program, kernel.program.function
        node, around = function.code.node, _site_around(function.scope)
        if isinstance(program, PrimFunc):
            if site := self._record(self.callers.levels[node], {}, None) if node in self.callers.levels else around:
                site.pass_configs = program.pass_configs
        elif isinstance(node, ast.FunctionDef) and node in self.callers.levels:
            at_launch = eager_parameters(node, True)
            passed = {name: value for name, value in kernel.arguments.items() if name not in (at_launch or ())}
            sizes = dict(_sizes_of_tensors(node, kernel.arguments)) if at_launch else {}
            site = self._record(self.callers.levels[node], sizes | passed, around)
            if at_launch is None and self.callers.mentions[node] & self.callers.kernels:
                scope = Scope(function.scope, dict.fromkeys(function.code.parameters, _INPUT) | function.defaults)
                scope.update(passed | {_SITE: site})
                function.run(scope, CallerCompiler)

    def tuned(self, arguments: tuple[Any, ...]) -> None:
        functions = (value.function if isinstance(value, Jit) else value for value in arguments)
        kernel = next((function for function in functions if isinstance(function, Function)), None)
        if kernel and kernel.code.node in self.callers.levels:
            site = self._record(self.callers.levels[kernel.code.node], {}, _site_around(kernel.scope))
            site.configs = next((value for value in arguments if isinstance(value, list)), None)

    def guess(self, name: str, otherwise: Any) -> Any:
        if not (self.is_guessing and self.caller and isinstance(otherwise, Opaque)):
            return otherwise
        if name.endswith(".dtype"):
            return TORCH_TYPES[dtypes_for(name)[0]]
        annotation = annotated_parameters(self.caller.code.node).get(name)
        return next(iter(guesses_for(name, annotation, self.caller, self.callers.levels)), otherwise)

    def call(self, function: Function, given: dict[str, Any], callee: Callable[..., Any] | None = None) -> Any:
        """Call `function` as code outside the file would, with its defaults and nothing else known."""
        self.caller, annotations = function, annotated_parameters(function.code.node)
        values = {}
        for name in list(function.code.parameters)[callee is not None :]:
            is_tensor = name in annotations and _TENSOR.match(ast.unparse(annotations[name]))
            if name in given or name in function.defaults:
                values[name] = given.get(name, function.defaults.get(name))
            else:
                values[name] = Tensor() if is_tensor else self.guess(name, _INPUT)
        return (
            callee(**values)
            if callee
            else function.run(Scope(function.scope, values | _no_more(function)), CallerCompiler)
        )


def _takes_inputs(node: _Definition) -> bool:
    """A function whose parameters all have defaults is a demonstration, and is read with those."""
    return isinstance(node, ast.ClassDef) or len(node.args.args) > len(node.args.defaults)


def _no_more(function: Function) -> dict[str, Any]:
    return {str(name): empty for name, empty in ((function.code.rest, ()), (function.code.more, {})) if name}


def _cases(function: Function) -> list[dict[str, Any]]:
    """The first cases that pytest would run. A function that is no test has one, and it is empty."""
    axes: list[list[dict[str, Any]]] = []
    for mark in getattr(function.code.node, "decorator_list", ()):
        kind, args = last_name(mark), getattr(mark, "args", [])
        if kind in _SKIPS or (kind == "skipif" and args and evaluated(args[0], function) is True):
            return []
        if kind == "parametrize" and len(args) > 1:
            names, rows = evaluated(args[0], function), evaluated(args[1], function)
            names = names.replace(",", " ").split() if isinstance(names, str) else names
            with suppress(*FAILURES, TypeError):
                rows = [[row] if len(names) == 1 else items(row) for row in items(rows)[:_MAX_CASES]]
                axes.append([dict(zip(names, row, strict=False)) for row in rows])
    combinations = itertools.islice(itertools.product(*axes), _MAX_CASES)
    return [{name: value for case in cases for name, value in case.items()} for cases in combinations]


class Callers:
    """What the syntax says about who may call the kernels: the file's own, or those of a `home` that it imports."""

    def __init__(self, source: Source, kernel_names: Sequence[str] = (), home: Callers | None = None) -> None:
        tree, self._lines = source.tree, source.text.split("\n")
        self.kernels = {name.partition(".")[0] for name in kernel_names}
        self.levels: dict[ast.AST, str] = {}  # each function on the way to a kernel, with its dotted name
        for name in kernel_names:
            for depth, node in enumerate(definitions_of(tree, name), start=1):
                starts = [line for line in node.body if getattr(line, "name", "") == "__init__"]
                self.levels |= dict.fromkeys([node, *starts], ".".join(name.split(".")[:depth]))
        top_level = statements(tree)
        self.definitions = [node for node in top_level if isinstance(node, _Definition)]
        self._script = [node for node in tree.body if not isinstance(node, _Definition | ast.Import | ast.ImportFrom)]
        self.mentions = {node: self._mentioned(node) for node in {*self.definitions, *self.levels, *self._script}}
        if home:
            self.kernels, self.levels, self.mentions = home.kernels, home.levels, home.mentions | self.mentions
        self._imported = home.entries if home else set()
        aliases = (alias for node in top_level if isinstance(node, ast.ImportFrom) for alias in node.names)
        self._imported |= {alias.asname for alias in aliases if alias.asname and alias.name in self._imported}
        self.wrappers = self._wrappers()
        self.settled: set[str] = set(home.settled if home else ())  # the functions that have a wholly known call
        self._steps = MAX_STEPS  # that are left for all the callers together

    @property
    def entries(self) -> set[str]:
        """The names through which another file can give the kernels values that this one does not."""
        return self.kernels | {node.name for node in self.wrappers if _takes_inputs(node)}

    def _mentioned(self, node: Any) -> set[str]:
        """The names that `node` may call or hand on. Its text is searched, which is far quicker than its tree."""
        first = node.body[0].lineno if isinstance(node, _Definition) else node.lineno
        return set(re.findall(r"\b\w++(?=[(.,)]|$)", "\n".join(self._lines[first - 1 : node.end_lineno]), re.MULTILINE))

    def _wrappers(self) -> list[_Definition]:
        """The definitions from which a kernel can be reached. Those that nothing else calls come first."""
        reached, wrappers = set(self._imported or self.kernels), []
        while more := [n for n in self.definitions if self.mentions[n] & reached and n not in wrappers]:
            wrappers += more
            reached.update(node.name for node in more)
        wrappers += [node for node in self.definitions if node in self.levels and node not in wrappers]
        called = {name for node in wrappers for name in self.mentions[node] - {node.name}}
        return sorted(wrappers, key=lambda node: (node.name in called, node.name != "main", node.lineno))

    def sites(self, importer: Importer) -> list[CallSite]:
        """Every call that is found, in the order of the script, the outermost callers, and the rest."""
        sites: list[CallSite] = []
        visited: set[ast.AST] = set()

        def read(start: Callable[[_Observer], object]) -> None:
            sure = self._observe(importer, start, is_guessing=False)
            found = sure.sites
            self.settled.update(site.function for site in found if not site.unknown)
            if ({site.function for site in found} or set(self.levels.values())) - self.settled:
                found = _with_hints(found, self._observe(importer, start, is_guessing=True).sites)
            sites.extend(site for site in found if site.line)
            visited.update(sure.visited)

        names = {node.name for node in self.wrappers} | self._imported
        if any(self.mentions[node] & names for node in self._script):
            script = CallerCompiler(importer.main).block(self._script)
            read(lambda _: script(Scope(importer.main.names, {"__name__": "__main__"})))
        for node in self.wrappers:
            is_leaf = node in self.levels and not self.mentions[node] & (names - {node.name} | self._inner_names(node))
            if node in visited or is_leaf:
                continue
            value = importer.main.names.get(node.name)
            value = value.function if isinstance(value, Jit) else value
            if isinstance(value, Class):
                read(partial(self._use_class, cls=value, wrappers=names))
            elif isinstance(value, Function) and eager_parameters(value.code.node, False) is None:
                cases = []
                with running(importer.new_run(_STEPS_PER_CALLER)), suppress(*FAILURES):
                    cases = _cases(value)
                for case in cases:
                    read(partial(_Observer.call, function=value, given=case))
        return sites

    def _inner_names(self, node: _Definition) -> set[str]:
        return {name.rpartition(".")[2] for name in self.levels.values() if name.startswith(f"{node.name}.")}

    def _use_class(self, observer: _Observer, cls: Class, wrappers: set[str]) -> None:
        """Make an object, and call the methods that use it."""
        start, owner = cls.lookup("__init__"), cls.instance({})
        with suppress(*FAILURES):
            if isinstance(start, Function):
                observer.call(start, {}, cls.member("__init__", owner))
        for name in dict.fromkeys((*cls.attributes, "forward", "__call__")):
            method = cls.lookup(name)
            function = getattr(method, "function", method)
            if not isinstance(function, Function) or function.code.node in observer.visited:
                continue
            if name in ("forward", "__call__") or self._is_user(function, wrappers):
                is_static = getattr(method, "kind", "") in ("staticmethod", "property")
                with suppress(*FAILURES):
                    observer.call(function, {}, None if is_static else cls.member(name, owner))

    def _is_user(self, method: Function, wrappers: set[str]) -> bool:
        node = method.code.node
        return method.code.compiler.module.is_main and (node in self.levels or bool(self._mentioned(node) & wrappers))

    def _observe(self, importer: Importer, start: Callable[[_Observer], object], *, is_guessing: bool) -> _Observer:
        observer, allowed = _Observer(self, is_guessing), min(_STEPS_PER_CALLER, self._steps)
        run = importer.new_run(allowed)
        run.dialect, token = CallerCompiler, OBSERVER.set(observer)
        try:
            with running(run), suppress(*FAILURES, Fault):  # the calls until then still count
                start(observer)
        finally:
            OBSERVER.reset(token)
        self._steps -= allowed - run.steps
        return observer


def _sensible(hints: dict[str, Any]) -> dict[str, Any]:
    """A guess less a constant, as in `tail = dim - 512`, may be no size at all. -1 often stands for "none"."""
    return {name: value for name, value in hints.items() if type(value) is not int or value >= -1}


def _with_hints(sure: list[CallSite], guessed: list[CallSite]) -> list[CallSite]:
    """A call that only the guesses lead to is certain in no more than the calls of the factories around it."""
    by_place = {(site.function, site.line): site for site in reversed(guessed)}
    for site in sure:
        site.hints = _sensible(by_place.get((site.function, site.line), site).values)
    for site in sure:
        by_place.pop((site.function, site.line), None)
    for site in by_place.values():
        passed, site.hints, site.is_conditional = set(site.values), _sensible(site.values), True
        site.values = next((outer.values for outer in sure if site.function.startswith(f"{outer.function}.")), {})
        site.unknown |= passed - site.values.keys()
    return [*sure, *by_place.values()]


def calls_of(function: str, sites: list[CallSite]) -> list[CallSite]:
    """A few different calls of `function`, or else of the factory around it. The best known come first."""
    name = function
    while name and not (found := [site for site in sites if site.function == name]):
        name = name.rpartition(".")[0]
    if not found and sites:  # kernels in one file tend to share their sizes, so the others' calls are good guesses
        hints = {name: value for site in reversed(sites) for name, value in (site.hints | site.values).items()}
        return [CallSite("", 0, {}, set(), hints)]
    different: dict[str, CallSite] = {}
    for site in sorted(found, key=_doubtfulness):
        plain = {name: written_down(value) for name, value in sorted((site.hints | site.values).items())}
        different.setdefault(repr((plain, written_down(site.pass_configs))), site)
    own, others = ([site for site in different.values() if bool(site.file) is is_other] for is_other in (False, True))
    # Another file's guesses are no better than this one's, so its call must leave less unknown.
    others = [site for site in others if not site.unknown or all(site.unknown < each.unknown for each in own)]
    return sorted((*own[:_MAX_CALLS], *others[:_MAX_CALLS]), key=_doubtfulness)


def _doubtfulness(site: CallSite) -> tuple[bool, ...]:
    return bool(site.unknown), site.is_conditional, not site.hints.keys() >= site.unknown
