"""Worked examples of selection, which the copy and GEMM models check themselves against."""

from dataclasses import dataclass
from typing import Generic, NamedTuple, TypeVar

from tilemodel.api.lowerings import Lowering
from tilemodel.core.report import EXIT_FINE, EXIT_REFUSED, Record, Report, Table

Lowered = TypeVar("Lowered", bound=Lowering)


class Scenario(NamedTuple, Generic[Lowered]):
    """`expected` is what the compiler selects, or None if it refuses to; `lowering` is the model's whole answer."""

    name: str
    setting: str
    expected: str | None
    lowering: Lowered


@dataclass(frozen=True)
class SelfTest(Record, Generic[Lowered]):
    scenarios: tuple[Scenario[Lowered], ...]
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
