"""Which call of a kernel, which of the autotuner's configurations and which guesses an answer is given for."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from tilemodel.api.destinations import Destination, lower_reading
from tilemodel.api.kernel.report import KernelReport
from tilemodel.api.project import Project
from tilemodel.core.errors import InputError
from tilemodel.core.reasons import Finding
from tilemodel.frontend import Reading, SourceFile, Supply
from tilemodel.hardware import get_target
from tilemodel.ir.buffers import TMEM

_MAX_CONFIGURATIONS = 12
_MAX_GUESSES = 24
_MAX_GUESSES_WHILE_UNKNOWN = 6  # which is mostly the model's limit, and not the guess's fault
_ROOMIEST_BYTES = get_target("sm_90a").smem_per_block_bytes  # no card gives a block more
_LEAST_SIDE = 16  # that a GEMM takes, so a smaller guess comes later
_OF_NEWER_TARGETS = ("tcgen05-unavailable", "mma-unavailable")
_BEST_FIRST = ("works", "too big", "unknown", "miscompiled", "refused")


@dataclass(frozen=True)
class Argument:
    """`origin` is "set", "settings", "call", "autotuner", "default", "guess" or "missing". A call has its `line`."""

    name: str
    value: Any
    origin: str
    line: int | None = None


@dataclass(frozen=True, eq=False)
class Attempt:
    """A function, read and lowered with one choice of arguments. `doubt` says why its failure may not be real."""

    supply: Supply
    reading: Reading
    reports: list[KernelReport]
    doubt: str = ""

    @property
    def worst(self) -> KernelReport:
        """A launch that fails, else one that is unknown, else the largest."""
        return max(self.reports, key=lambda r: (r.verdict != "works", r.verdict != "unknown", r.shared_bytes or 0))

    @property
    def fails(self) -> bool:
        return self.worst.fails

    @property
    def lacks_tmem(self) -> bool:
        buffers = (buffer for kernel in self.reading.kernels for buffer in kernel.buffers)
        return not self.worst.target.has_tmem and any(buffer.scope == TMEM for buffer in buffers)

    @property
    def needs_another_target(self) -> bool:
        """It names an instruction or a memory that the target lacks."""
        errors = (finding for finding in self.worst.findings if finding.severity == "error")
        return self.fails and (self.lacks_tmem or any(error.code in _OF_NEWER_TARGETS for error in errors))

    @property
    def cause(self) -> Finding | None:
        findings = self.worst.findings
        return next((finding for finding in findings if finding.severity == "error"), next(iter(findings), None))

    @property
    def arguments(self) -> tuple[Argument, ...]:
        call = self.supply.call
        return tuple(
            Argument(name, value, origin, int(call.line) if call and origin == "call" else None)
            for name, value in self.reading.plain_arguments.items()
            for origin in [self.reading.origins.get(name, "set")]
        )

    @property
    def notes(self) -> tuple[Finding, ...]:
        fix = "Give the real values with a `# <typecheck>` comment, a call in the file or [tool.tilemodel]."
        message = f"The failure does not set the exit status: {self.doubt}."
        return (Finding("note", "rests-on-guess", message, fix * bool(self.reading.choices)),) if self.doubt else ()


def attempts(
    source: SourceFile, function: str, given: Mapping[str, Any], project: Project, where: Destination, advice: bool
) -> Callable[[Supply], Attempt]:
    """A way to read `function` with what is `given` or stated for it, and whatever is supplied, and to lower it."""
    stated = project.arguments_for(source.path, function)
    if source.comments.has_arguments:
        stated |= source.comments.arguments(function, source.definition(function).line)

    def attempt(supply: Supply) -> Attempt:
        reading = source.read(function, given, where.assumed, stated, supply)
        return Attempt(supply, reading, lower_reading(reading, where, advice=advice))

    return attempt


def find_arguments(
    source: SourceFile, function: str, given: Mapping[str, Any], project: Project, where: Destination, *, advice: bool
) -> Attempt:
    """Try the function's calls for what is not `given`. A failure that is certain wins, then a call that works."""
    search = _Search(source, function, attempts(source, function, given, project, where, advice))
    settled: list[Attempt] = []
    error: InputError | None = None
    for call in source.calls(function, where.assumed) or (None,):
        if call and call.unknown and any(each.worst.verdict == "works" for each in settled):
            break
        try:
            settled.append(search.settle(Supply(call, 0, {})))
        except InputError as failure:
            error = error or failure
            continue
        if settled[-1].fails and not settled[-1].doubt:
            return settled[-1]
    if error and not settled:
        raise error
    return min(settled, key=lambda each: (each.worst.verdict != "works", not each.fails))


def _is_plausible(attempt: Attempt) -> bool:
    """Guesses are not shrunk to suit a small card: that would hide what the user most wants to hear."""
    return all(
        each.verdict == "works"
        or (each.verdict == "too big" and (each.shared_limit_bytes or 0) < (each.shared_bytes or 0) <= _ROOMIEST_BYTES)
        for each in attempt.reports
    )


def _apart(aim: float, value: Any) -> float:
    return abs(math.log(value / aim)) if type(value) is int and value > 0 else math.inf


def _is_beyond_guessing(attempt: Attempt) -> bool:
    is_unmodelled = attempt.cause is not None and "is not modelled" in attempt.cause.message
    return attempt.needs_another_target or attempt.reading.lacks_name or is_unmodelled


def _distance(attempt: Attempt) -> tuple[int, ...]:
    """Less is nearer to working: past the reader, then a milder verdict, then stopped later, or with fewer bytes."""
    report, cause = attempt.worst, attempt.cause
    progress = (report.shared_bytes or 0) if report.verdict == "too big" else -((cause and cause.line) or 0)
    errors = sum(finding.severity == "error" for finding in report.findings)
    if attempt.reading.failure:
        return (True, True, 0, 0, progress)
    return (not _is_plausible(attempt), False, _BEST_FIRST.index(report.verdict), errors, progress)


def _outcome(attempt: Attempt) -> object:
    buffers = [(b.shape, b.dtype) for kernel in attempt.reading.kernels for b in kernel.buffers]
    return attempt.cause, str(buffers), attempt.worst.launch_threads


class _Search:
    def __init__(self, source: SourceFile, function: str, attempt: Callable[[Supply], Attempt]) -> None:
        self._source = source
        self._function = function
        self._attempt = attempt

    def settle(self, supply: Supply) -> Attempt:
        best = self._tuned(self._attempt(supply))
        if best.reading.choices:
            best = self._with_better_guesses(best)
        failure, choices = best.reading.failure, best.reading.choices
        if failure and failure.code == "kernel-raises" and (choices or self._function.startswith("test_")):
            own = "it is a test's own check, which may look at what only TileLang computes"
            return _without_verdict(best, f"it rests on a guess at {', '.join(choices)}" if choices else own)
        return replace(best, doubt=self._doubt(best)) if best.fails else best

    def _with(self, supply: Supply, **changes: Any) -> Attempt | None:
        try:
            return self._attempt(replace(supply, **changes))
        except InputError:  # a value that this kernel cannot take
            return None

    def _tuned(self, first: Attempt) -> Attempt:
        """The autotuner passes over a configuration that fails, so one that works is enough."""
        count = first.reading.configurations
        tried = min(count, _MAX_CONFIGURATIONS) if first.fails and not first.needs_another_target else 0
        for step in range(1, tried):
            other = self._with(first.supply, configuration=step * count // tried)
            if other and other.worst.verdict == "works":
                return other
        return first

    def _with_better_guesses(self, best: Attempt) -> Attempt:
        """Change one guess at a time, of those that the failure depends on, and keep each change that helps."""
        tries = 0
        while not _is_plausible(best) and not _is_beyond_guessing(best):
            start = best
            for rivals in self._changes(start):
                for name, value in rivals:
                    tries += 1
                    if _is_plausible(best) or tries > (_MAX_GUESSES if best.fails else _MAX_GUESSES_WHILE_UNKNOWN):
                        return best
                    other = self._with(start.supply, guesses={**(start.supply.guesses or {}), name: value})
                    best = min(best, other or best, key=_distance)
                if best is not start:
                    break
            else:
                break
        return best

    def _changes(self, best: Attempt) -> Iterator[list[tuple[str, Any]]]:
        """Each suspect's second choice, then each one's third, and so on. Of each list, the best is kept."""
        reading, cause, uses = best.reading, best.cause, self._source.uses(self._function)
        excess = (best.worst.shared_bytes or 0) / _ROOMIEST_BYTES
        is_too_big = best.worst.verdict == "too big" or bool(cause and cause.code == "shared-memory-overflow")
        names = uses.behind_calls("alloc_shared", "Pipelined") if is_too_big else []
        names += uses.behind_line((cause and cause.line) or 0)
        if best.fails and not reading.failure:
            names += [name for name in uses.behind_calls("Kernel") if "thr" in name.lower()]
        others = {
            name: [value for value in reading.choices[name] if _may_help(value, reading.arguments[name], is_too_big)]
            for name in [name for name in names if name in reading.choices] or reading.choices
        }
        for name, values in others.items():
            if is_too_big and excess and type(present := reading.arguments[name]) is int:
                values.sort(key=partial(_apart, max(present / math.sqrt(excess), _LEAST_SIDE)))  # a tile has two sides
        for rank in range(max(map(len, others.values()))):
            changes = [(name, values[rank]) for name, values in others.items() if rank < len(values)]
            yield from [changes] if is_too_big else ([change] for change in changes)

    def _doubt(self, failed: Attempt) -> str:
        reading, call = failed.reading, failed.supply.call
        if reading.choices and not self._ignores_guesses(failed):
            return f"it rests on a guess at {', '.join(reading.choices)}"
        if reading.configurations > _MAX_CONFIGURATIONS:
            return f"only {_MAX_CONFIGURATIONS} of the autotuner's {reading.configurations} configurations were tried"
        if call and call.is_conditional:
            place = f"line {call.line}" + f" of {call.file}" * bool(call.file)
            return f"it rests on a guess that the call on {place} is reached, and that nothing catches its error"
        uses = self._source.uses(self._function)
        if uses.other_back_end:
            return f"the kernel is compiled for {uses.other_back_end}, which is not modelled"
        return "the function around it expects an error" if uses.expects_failure else ""

    def _ignores_guesses(self, failed: Attempt) -> bool:
        """Tell whether guesses on either side of these leave the tiles and the failure as they are."""
        reading = failed.reading
        sides = [
            {name: _beside(reading.arguments[name], choices, is_larger) for name, choices in reading.choices.items()}
            for is_larger in (True, False)
        ]
        if any(value is None for value in sides[0].values()):
            return False
        others = (self._with(failed.supply, guesses=guesses) for guesses in sides)
        return all(other and _outcome(other) == _outcome(failed) for other in others)


def _beside(value: Any, choices: list[Any], is_larger: bool) -> Any:
    """Another value, or None if there is no telling what else it might be."""
    if type(value) in (int, float):
        return value * 3 or 1 if is_larger else value // 2 or value
    others = [choice for choice in choices if _may_help(choice, value, is_too_big=False)]
    return others[-is_larger] if others and isinstance(value, bool | str) else None


def _without_verdict(raised: Attempt, doubt: str) -> Attempt:
    """If the file's own checks reject every guess, nothing has been learnt about the kernel."""
    (report,) = raised.reports
    findings = tuple(replace(finding, severity="warning") for finding in report.findings)
    return replace(raised, reports=[replace(report, status="unknown", findings=findings)], doubt=doubt)


def _may_help(value: Any, present: Any, is_too_big: bool) -> bool:
    if type(value) is int and type(present) is int:
        return value < present if is_too_big else value != present
    return value is not present and repr(value) != repr(present)
