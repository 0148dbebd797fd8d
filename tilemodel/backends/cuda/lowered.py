"""What the passes learn about one kernel, and hand on to each other."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any, TypeVar

from tilemodel.backends.cuda.layout_inference.program import Layouts
from tilemodel.backends.cuda.tiles import Arrangement
from tilemodel.backends.report import LoopDecision, Status
from tilemodel.core.reasons import Finding
from tilemodel.hardware import Target
from tilemodel.hardware.versions import Version
from tilemodel.ir.buffers import Buffer, Region
from tilemodel.ir.statements import Copy, Gemm, Kernel, Loop, Statement
from tilemodel.models.copy import facts
from tilemodel.models.copy.facts import Pipeline
from tilemodel.models.gemm.plan import GemmPlan

Kind = TypeVar("Kind", bound=Statement)


@dataclass(slots=True, eq=False, repr=False)
class Lowering:
    """A pass that would stop the compiler notes it here and carries on, so that the report still says what it can."""

    kernel: Kernel
    target: Target
    version: Version
    threads: dict[Statement, range]  # those that run each statement
    tiles: dict[Buffer, Arrangement]  # of the shared buffers that something has arranged
    wants_advice: bool = True
    producer_threads: int = 0  # added by warp specialisation
    producer_only_issues_tma: bool = False
    barriers: int = 0  # added by the compiler
    versions: dict[Buffer, int] = field(default_factory=dict)
    misshapen: dict[Buffer, int] = field(default_factory=dict)  # a line that expects another number of versions
    pipelines: dict[Statement, Pipeline] = field(default_factory=dict)  # of the loads that run ahead
    early_loads: list[Statement] = field(default_factory=list)  # before a specialized loop, and waited for in it
    loops: dict[Loop, LoopDecision] = field(default_factory=dict)
    plans: dict[Gemm, GemmPlan] = field(default_factory=dict)
    instructions: dict[Statement, str] = field(default_factory=dict)  # of the plain copies
    tma_loads: dict[Copy, bool] = field(default_factory=dict)
    sides: dict[Region, facts.Region] = field(default_factory=dict)  # each side of a copy, as the copy model sees it
    owners: Layouts = field(default_factory=dict)  # which threads hold each fragment
    matrix_fragments: dict[Buffer, tuple[int, int] | None] = field(default_factory=dict)  # with their warp partition
    alignments: dict[Buffer, int] = field(default_factory=dict)  # in bytes
    findings: list[Finding] = field(default_factory=list)
    is_refused: bool = False
    is_unknown: bool = False
    is_idle: bool = False  # nothing is left to run, so the threads are simplified away as well
    has_gaps: bool = False  # some statement is not understood at all
    _by_type: dict[type, list[Any]] = field(init=False)

    def __post_init__(self) -> None:
        self._by_type = defaultdict(list)
        for statement in self.threads:
            self._by_type[type(statement)].append(statement)

    def every(self, kind: type[Kind]) -> list[Kind]:
        """The kernel's statements of one type, in program order."""
        return self._by_type[kind]

    @property
    def status(self) -> Status:
        """With a statement missing, only a GEMM's refusal is sure: the others depend on the whole kernel."""
        if self.has_gaps and not any(plan.refusal for plan in self.plans.values()):
            return "unknown"
        return "refused" if self.is_refused else "unknown" if self.is_unknown else "ok"

    @property
    def launch_threads(self) -> int:
        x, y, z = self.kernel.thread_extents
        return 1 if self.is_idle else (x + self.producer_threads) * y * z

    @property
    def has_cp_async(self) -> bool:
        return self.target.has_cp_async and self.config("tirx.use_async_copy", default=True)

    def is_tma_im2col(self, statement: Statement) -> bool:
        return type(statement) is Copy and statement.kind == "im2col" and self.target.has_tma_im2col

    def config(self, key: str, default: bool = False) -> bool:
        return bool(self.kernel.pass_configs.get(key, default))

    def refuse(self, code: str, message: str, fix: str, line: int) -> None:
        self.is_refused = True
        self.findings.append(Finding("error", code, message, fix, line))

    def give_up(self, cause: str, line: int) -> None:
        self.is_unknown = True
        self.findings.append(Finding("warning", "not-modelled", f"{cause} is not modelled.", line=line))

    def decide_loop(self, loop: Loop, schedule: str, reason: str) -> None:
        self.loops[loop] = LoopDecision(loop.line, lambda: reason, schedule, loop.stages)
