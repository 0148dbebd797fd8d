"""The one form of rule: something that the compiler tests, and where it does."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Generic, NamedTuple, TypeVar

from tilemodel.core.reasons import Check

Subject = TypeVar("Subject", contravariant=True)
Tested = TypeVar("Tested")


class Origin(NamedTuple):
    """A pass or function of the compiler, and its file, from the root of the tilelang repository."""

    compiler_pass: str
    path: str
    line: int = 0

    def at(self, line: int) -> "Origin":
        return self._replace(line=line)

    def __str__(self) -> str:
        return f"{self.path}:{self.line}" if self.line else self.path


@dataclass(frozen=True, slots=True, eq=False)
class Rule(Generic[Subject]):
    """`text` states what `holds` tests. A result keeps the rule's `Check`, which is plain data, and not the rule."""

    text: str
    holds: Callable[[Subject], object]
    origin: Origin
    fields: str = ""  # of the subject, separated by spaces: what to show, and to vary, when the rule fails
    code: str = ""  # of the finding that a failure gives
    message: str = ""  # what the compiler prints for a failure, if it prints anything

    def check(self, subject: Subject) -> Check:
        condition = self.text.format(subject)  # so that a text can name what it is about: "K is at least {0.least_k}"
        return Check(condition, bool(self.holds(subject)), str(self.origin), self.origin.compiler_pass)


def first_unmet(rules: Iterable[Rule[Tested]], subject: Tested) -> Rule[Tested] | None:
    for rule in rules:
        if not rule.holds(subject):
            return rule
    return None


def checks_until_unmet(rules: Iterable[Rule[Tested]], subject: Tested) -> Iterator[Check]:
    """What `first_unmet` tests on its way, in order."""
    for rule in rules:
        check = rule.check(subject)
        yield check
        if not check.holds:
            return
