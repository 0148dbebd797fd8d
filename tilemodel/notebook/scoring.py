"""Score a function that the reader wrote against recorded answers. It runs in the browser too."""

import inspect
import math
import reprlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from types import NoneType
from typing import Any, NamedTuple

from tilemodel.core.errors import InputError, quoted
from tilemodel.notebook.records import chapter_entry

Rule = Callable[..., object]

_BRIEF = reprlib.Repr()
_BRIEF.maxtuple = _BRIEF.maxlist = _BRIEF.maxdict = 16
_BRIEF.maxstring = _BRIEF.maxother = 120


class Case(NamedTuple):
    """Inputs by name, the right answer, and a remark for a reader whose function misses it."""

    inputs: Mapping[str, Any]
    answer: Any
    note: str = ""


@dataclass(frozen=True)
class Cases:
    """Recorded cases, smallest first. `judge` says who gave the answers, and `scope` which inputs they cover."""

    judge: str
    scope: str
    rows: tuple[Case, ...]

    def answer(self, **inputs: object) -> Any:
        """The answer to the smallest case that has these inputs."""
        for case in self.rows:
            if all(case.inputs[name] == with_tuples(value) for name, value in inputs.items()):
                return case.answer
        raise InputError(f"no recorded case has the inputs {quoted(inputs)}")


class Miss(NamedTuple):
    """A case that a function got wrong, and what the function did with it."""

    case: Case
    outcome: str


@dataclass(frozen=True)
class Score:
    """How a function fares on the cases called `name`. Its `misses` are in order of size."""

    rule: Rule
    name: str
    misses: tuple[Miss, ...]

    @property
    def exact(self) -> bool:
        return not self.misses

    def __repr__(self) -> str:
        asked = cases(self.name)
        total = len(asked.rows)
        right = total - len(self.misses)
        share = f"all {total:,}" if self.exact else f"{right:,} of {total:,}"
        called = getattr(self.rule, "__name__", "your function")
        lines = [f"{called} agrees with {asked.judge} in {share} cases ({percent(right, total)})."]
        lines.append(f"Range: {asked.scope}")
        if self.misses:
            case, outcome = self.misses[0]
            inputs = ", ".join(f"{name}={value!r}" for name, value in case.inputs.items())
            lines += ["", f"Smallest miss: {inputs}", f"  {called} {outcome}", f"  {asked.judge} gives {case.answer!r}"]
            lines += [f"  {case.note}"] if case.note else []
        return "\n".join(lines)


def percent(part: int, whole: int) -> str:
    """A share, rounded down so that only the whole reads "100%"."""
    return f"{part * 1000 // whole / 10:g}%"


def with_tuples(value: Any) -> Any:
    """A copy of `value` with a tuple for every list, since JSON does not tell them apart."""
    if isinstance(value, list | tuple):
        return tuple(map(with_tuples, value))
    if isinstance(value, Mapping):
        return {key: with_tuples(each) for key, each in value.items()}
    return value


def agrees(given: object, answer: object) -> bool:
    """Equality, except that a list may stand for a tuple, floats may round, and `True` is not the number 1."""
    if isinstance(answer, list | tuple):
        return isinstance(given, list | tuple) and len(given) == len(answer) and all(map(agrees, given, answer))
    if isinstance(answer, Mapping):
        same_keys = isinstance(given, Mapping) and given.keys() == answer.keys()
        return same_keys and all(agrees(given[key], answer[key]) for key in answer)  # type: ignore[index]
    if isinstance(given, bool) != isinstance(answer, bool):
        return False
    if isinstance(answer, float) and isinstance(given, int | float):
        return math.isclose(given, answer)
    return bool(given == answer)


def caller(rule: Rule) -> Callable[[Mapping[str, Any]], object]:
    """`rule` as a function of a case's inputs. It is given only those that it names, so a rough rule can be short."""
    parameters = inspect.signature(rule).parameters
    takes_all = any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters.values())
    return lambda inputs: rule(**{key: with_tuples(inputs[key]) for key in inputs if takes_all or key in parameters})


def _outcome_if_wrong(call: Callable[[Mapping[str, Any]], object], case: Case, answer_types: set[type]) -> str | None:
    try:
        given = call(case.inputs)
        if agrees(given, case.answer):
            return None
    except Exception as error:  # whatever the reader's code raises is a miss
        return f"raises {type(error).__name__}: {error}"
    if given is ... or (given is None and NoneType not in answer_types):
        return "returns nothing"
    given = with_tuples(given)
    if case.answer is None or type(given) in answer_types:
        return f"gives {_BRIEF.repr(given)}"
    return f"gives {_BRIEF.repr(given)}, of type {type(given).__name__} and not {type(case.answer).__name__}"


def cases(name: str) -> Cases:
    """The recorded cases called `name`, which is written CHAPTER.CASES."""
    entry = chapter_entry("cases", name)
    rows = (
        Case(dict(zip(entry["inputs"], values, strict=True)), *rest) for values, *rest in with_tuples(entry["rows"])
    )
    return Cases(entry["judge"], entry["scope"], tuple(rows))


def score(rule: Rule, name: str) -> Score:
    """Call `rule` on each of the cases called `name`. The result shows its share, and the smallest case it misses."""
    if not callable(rule):
        raise InputError(f"score takes a function, not {quoted(rule)}; give its name without calling it")
    call, rows = caller(rule), cases(name).rows
    answer_types = {type(case.answer) for case in rows}
    outcomes = ((case, _outcome_if_wrong(call, case, answer_types)) for case in rows)
    return Score(rule, name, tuple(Miss(case, outcome) for case, outcome in outcomes if outcome))
