"""What the results of `lower_copy` and `lower_gemm` share."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NoReturn

from tilemodel.core.reasons import Check, Finding, check_table
from tilemodel.core.report import EXIT_FINE, EXIT_REFUSED, Record, Report, Table


class Keywords(dict[str, Any]):
    """A dict that cannot be changed, and that pickles."""

    def _refuse(self, *args: object, **kwargs: object) -> NoReturn:
        raise TypeError("a result cannot be changed; make a new dict, as in {**arguments, 'threads': 256}")

    __setitem__ = __delitem__ = __ior__ = clear = pop = popitem = setdefault = update = _refuse

    def __reduce__(self) -> tuple[type, tuple[dict[str, Any]]]:
        return Keywords, (dict(self),)


@dataclass(frozen=True)
class Lowering(Record):
    """The compiler's answer for one tile operation. Fields that it never got as far as deciding are None."""

    arguments: Mapping[str, Any]
    instruction: str
    selected: str | None
    works: bool
    reason: str
    checks: tuple[Check, ...]
    findings: tuple[Finding, ...]

    @property
    def exit_status(self) -> int:
        return EXIT_FINE if self.works else EXIT_REFUSED

    def _report(self, operation: str, decisions: Mapping[str, object]) -> Report:
        is_repeated = any(finding.message == self.reason for finding in self.findings)
        rows = [row for row in {"selected": self.selected, **decisions}.items() if row[1] is not None]
        text = ["" if is_repeated else self.reason, *map(str, self.findings)]
        title = f"{operation}: {self.instruction.replace('_', ' ')}"
        return Report(title, [*text, Table(("decision", "outcome"), rows), check_table(self.checks)])
