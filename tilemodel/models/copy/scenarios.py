"""Worked examples of selection, which the model checks itself against."""

from dataclasses import dataclass
from typing import Any, NamedTuple

from tilemodel.core.report import EXIT_FINE, EXIT_REFUSED, Record, Report, Table
from tilemodel.core.sizes import format_shape
from tilemodel.models.copy.lowering import CopyLowering, lower_copy

# A name, what TileLang selects (None: it refuses to), and how the copy differs from _BASE.
_BASE: dict[str, Any] = {"tile": (64, 64), "target": "sm_90"}
_TMA, _ROW, _RAGGED = {"prefer_instruction": "tma"}, {"tile": (64,)}, {"tile": (64, 30)}
_SCENARIOS: tuple[tuple[str, str | None, dict[str, Any]], ...] = (
    ("a store", "BulkStore", {"src": "shared", "dst": "global"}),
    ("a load", "Normal", {}),
    ("a load that the pipeliner has marked", "CPAsync", {"pipeline_managed": True}),
    ("a load that prefers TMA", "BulkLoad", _TMA),
    ("TMA both preferred and disabled", None, _TMA | {"disable_tma": True}),
    ("a load on Ampere", "Normal", {"target": "sm_80"}),
    ("60-byte rows that prefer TMA", None, _TMA | _RAGGED),
    ("one row", "Normal", _ROW),
    ("one row that prefers TMA", "BulkLoad1D", _TMA | _ROW),
    ("into a fragment", "LDSM", {"src": "shared", "dst": "fragment"}),
    ("out of a fragment", "STSM", {"src": "fragment", "dst": "shared"}),
    ("out of tensor memory", "TMemLoad", {"src": "tmem", "dst": "fragment", "dtype": "float32", "target": "sm_100"}),
    ("a multicast", "BulkLoad", {"cluster_mask": 0b11}),
    ("a multicast of 60-byte rows", None, _RAGGED | {"cluster_mask": 0b11}),
)


class CopyScenario(NamedTuple):
    name: str
    expected: str | None
    lowering: CopyLowering


@dataclass(frozen=True)
class CopyScenarios(Record):
    """Worked examples, each with the instruction that the compiler selects and the model's whole answer."""

    scenarios: tuple[CopyScenario, ...]
    _derived = ("passed",)

    @property
    def passed(self) -> bool:
        return all(expected == lowering.selected for _, expected, lowering in self.scenarios)

    @property
    def exit_status(self) -> int:
        return EXIT_FINE if self.passed else EXIT_REFUSED

    def report(self) -> Report:
        rows = [
            (
                name,
                got.arguments["target"],
                format_shape(got.arguments["tile"]),
                got.route,
                expected,
                got.selected,
                got.instruction,
            )
            for name, expected, got in self.scenarios
        ]
        table = Table(("scenario", "target", "tile", "route", "expected", "selected", "emitted"), rows)
        return Report(f"Copy selection self-test: {'passed' if self.passed else 'FAILED'}", [table])


def run_copy_scenarios() -> CopyScenarios:
    """Fourteen copies that show the order of selection."""
    return CopyScenarios(
        tuple(CopyScenario(name, expected, lower_copy(**_BASE | more)) for name, expected, more in _SCENARIOS)
    )
