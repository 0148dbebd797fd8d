"""The copy model's worked examples."""

from typing import Any

from tilemodel.api.copy.lowering import CopyLowering, lower_copy
from tilemodel.api.self_test import Scenario, SelfTest
from tilemodel.core.sizes import format_shape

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


def _run(name: str, expected: str | None, changes: dict[str, Any]) -> Scenario[CopyLowering]:
    got = lower_copy(**_BASE | changes)
    setting = f"{got.arguments['target']}, {format_shape(got.arguments['tile'])}, {got.route}"
    return Scenario(name, setting, expected, got)


def run_copy_scenarios() -> SelfTest[CopyLowering]:
    """Fourteen copies that show the order of selection."""
    return SelfTest(tuple(_run(*each) for each in _SCENARIOS), "Copy")
