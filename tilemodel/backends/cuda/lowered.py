"""The value that every pass takes and returns: a kernel, and all that has been decided about it so far."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Literal, NamedTuple, Self, TypeVar

from tilemodel.backends.cuda.decisions import Diagnostic, LoopSchedule, Placement, Producer, Transfer
from tilemodel.backends.cuda.layout_inference import Fragments
from tilemodel.hardware import Target
from tilemodel.hardware.versions import Version
from tilemodel.ir.buffers import TMEM, Buffer
from tilemodel.ir.layout import Layout, recast
from tilemodel.ir.shared_layouts import for_tma, linear
from tilemodel.ir.statements import Copy, Gemm, Kernel, Loop, Parallel, Statement
from tilemodel.ir.tree import BARRIERS, Node, descend
from tilemodel.models.copy.facts import Pipeline
from tilemodel.models.copy.rules import REFUSED
from tilemodel.models.gemm.plan import GemmPlan

Kind = TypeVar("Kind", bound=Statement)
Status = Literal["ok", "refused", "unknown"]


class LoweredKernel(NamedTuple):
    """A pass that would stop the compiler adds a diagnostic and carries on, so that a report says what it still can."""

    kernel: Kernel  # as it was written
    target: Target
    version: Version
    body: Sequence[Node]  # as the passes have rearranged it
    threads: Mapping[Statement, range]  # every statement in program order, with the threads that run it
    by_type: Mapping[type[Statement], Sequence[Any]]  # the same statements: see `every`
    tiles: Mapping[Buffer, Layout]  # the layouts of the shared buffers that have one
    diagnostics: tuple[Diagnostic, ...] = ()

    # From warp specialisation and software pipelining.
    producer: Producer = Producer()
    loops: Mapping[Loop, LoopSchedule] = {}
    pipelines: Mapping[Statement, Pipeline] = {}  # of the loads that run ahead
    versions: Mapping[Buffer, int] = {}
    version_mismatches: Mapping[Buffer, int] = {}  # a line that expects another number
    added_barriers: int = 0

    # From LayoutInference and the passes after it.
    gemms: Mapping[Gemm, GemmPlan] = {}
    fragments: Fragments = Fragments({})
    transfers: Mapping[Statement, Transfer] = {}
    alignment_bytes: Mapping[Buffer, int] = {}
    placement: Placement = Placement()
    register_limit: int | None = None  # of one computing thread
    trades_registers: bool = False  # setmaxnreg moves them from some warp groups to others

    def with_diagnostics(self, found: Iterable[Diagnostic]) -> Self:
        added = tuple(found)
        return self._replace(diagnostics=self.diagnostics + added) if added else self

    def every(self, kind: type[Kind]) -> Sequence[Kind]:
        """The kernel's statements of one type, in program order."""
        return self.by_type.get(kind, ())

    def config(self, key: str, default: bool = False) -> bool:
        return bool(self.kernel.pass_configs.get(key, default))

    def instruction(self, statement: Statement) -> str:
        """How a statement moves data: "Normal", unless LowerTileOp chose otherwise."""
        return self.transfers[statement].instruction if statement in self.transfers else "Normal"

    def layout_of(self, buffer: Buffer) -> Layout | None:
        """The layout of one version of a shared tile, or of a fragment. None if the model cannot tell."""
        storage = buffer.storage
        if not storage.is_shared:
            return self.fragments.layouts.get(storage) if buffer.bits == storage.bits else None
        if storage in self.tiles:
            return recast(self.tiles[storage], storage.bits, buffer.bits)
        for copy, transfer in self.transfers.items():
            if type(copy) is Copy and transfer.tma_tile is storage and not transfer.instruction.endswith("1D"):
                side = copy.destination if copy.destination.buffer.is_shared else copy.source
                return recast(for_tma(side), side.buffer.bits, buffer.bits)
        return linear(buffer)

    def is_tma_im2col(self, statement: Statement) -> bool:
        return type(statement) is Copy and statement.kind == "im2col" and self.target.has_tma_im2col

    @property
    def has_cp_async(self) -> bool:
        return self.target.has_cp_async and self.config("tirx.use_async_copy", default=True)

    @property
    def is_certain(self) -> bool:
        """Whether the model has followed all of the kernel."""
        return not any(found.effect in ("unknown", "gap") for found in self.diagnostics)

    @property
    def status(self) -> Status:
        """With a statement missing, only a GEMM's refusal is sure: the others depend on the whole kernel."""
        effects = {found.effect for found in self.diagnostics}
        if any(plan.refusal for plan in self.gemms.values()):
            return "refused"
        refuses_copy = any(copy.instruction == REFUSED and copy.is_certain for copy in self.transfers.values())
        if (refuses_copy or "refused" in effects) and "gap" not in effects:
            return "refused"
        return "ok" if self.is_certain else "unknown"

    @property
    def launch_threads(self) -> int:
        """A kernel of empty loops loses its threads too, unless it has barriers or tensor memory to set up."""
        kernel, (x, y, z) = self.kernel, self.kernel.thread_extents
        has_work = any(type(node.statement) not in (Loop, Parallel) for node in descend(self.body))
        if has_work or kernel.annotations or any(buffer.scope in (*BARRIERS, TMEM) for buffer in kernel.buffers):
            return (x + self.producer.threads) * y * z
        return 1
