"""Worked examples of selection, which the copy and GEMM models check themselves against."""

from dataclasses import dataclass
from typing import Generic, NamedTuple, Protocol, TypeVar

from tilemodel.core.report import EXIT_FINE, EXIT_REFUSED, Record, Report, Table


class Lowered(Protocol):
    @property
    def selected(self) -> str | None: ...
    @property
    def instruction(self) -> str: ...


Lowering = TypeVar("Lowering", bound=Lowered)


class Scenario(NamedTuple, Generic[Lowering]):
    """`expected` is what the compiler selects, or None if it refuses to; `lowering` is the model's whole answer."""

    name: str
    setting: str
    expected: str | None
    lowering: Lowering


@dataclass(frozen=True)
class SelfTest(Record, Generic[Lowering]):
    scenarios: tuple[Scenario[Lowering], ...]
    _subject: str
    _derived = ("passed",)

    @property
    def passed(self) -> bool:
        return all(each.expected == each.lowering.selected for each in self.scenarios)

    @property
    def exit_status(self) -> int:
        return EXIT_FINE if self.passed else EXIT_REFUSED

    def report(self) -> Report:
        rows = [(*described, got.selected, got.instruction) for *described, got in self.scenarios]
        table = Table(("scenario", "setting", "expected", "selected", "emitted"), rows)
        return Report(f"{self._subject} selection self-test: {'passed' if self.passed else 'FAILED'}", [table])
