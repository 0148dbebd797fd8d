"""What the results of `lower_copy` and `lower_gemm` share."""

from collections.abc import Mapping

from tilemodel.core.reasons import Check, Finding, check_table
from tilemodel.core.report import EXIT_FINE, EXIT_REFUSED, Record, Report, Table


class Lowering(Record):
    """The compiler's answer for one tile operation."""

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
