"""One pass over a kernel: its steps, and the layouts that are fixed before any search (the compiler's strict level)."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple, cast

from tilemodel.backends.cuda.layout_inference.failures import (
    Clash,
    FixedIndex,
    KeptAxis,
    NeverLaidOut,
    ShallowOperand,
    TwoIndices,
)
from tilemodel.backends.cuda.layout_inference.gemm_layouts import forced_layout, tmem_layout
from tilemodel.backends.cuda.layout_inference.steps import (
    FinalizeStep,
    LoopStep,
    Step,
    elements_of,
    loop_step,
    reduce_step,
)
from tilemodel.hardware.targets import Target
from tilemodel.hardware.versions import Version
from tilemodel.ir.analysis import bounds, variables
from tilemodel.ir.buffers import FRAGMENT, REDUCER, TMEM, Buffer, Pointer, Region
from tilemodel.ir.index_map import IndexMap, element_count
from tilemodel.ir.layout import Layout, replicated
from tilemodel.ir.statements import (
    Atomic,
    Call,
    Copy,
    Fill,
    Gemm,
    Parallel,
    Reduce,
    Statement,
    Store,
    walk,
)
from tilemodel.models.gemm.plan import GemmPlan
from tilemodel.models.gemm.rules import full_mma_k

Layouts = dict[Buffer, Layout | None]  # by storage; None is a layout that this model cannot tell


class Question(NamedTuple):
    """All that layout inference looks at. Kernels that differ only in their stages ask the same one."""

    threads: tuple[tuple[Statement, int], ...]  # those that have a say, in order, with how many threads run each
    pipelined: frozenset[Store]  # those in a pipelined loop, and in no T.Parallel
    plans: tuple[tuple[Gemm, GemmPlan], ...]  # none of them refused
    annotated: tuple[tuple[Buffer, Layout], ...]
    configs: frozenset[str]  # the pass configs that are on
    target: Target
    version: Version


class Program:
    """`steps` in program order, the steps that touch each fragment, and the layouts that nothing can change."""

    def __init__(self, question: Question) -> None:
        self.target, self.version = question.target, question.version
        self.pass_configs = dict.fromkeys(question.configs, True)
        self.plans, self._threads, self._pipelined = dict(question.plans), dict(question.threads), question.pipelined
        self.steps: list[Step] = []
        self.users: dict[Buffer, list[Step]] = {}
        self.fixed: Layouts = {
            buffer.storage: layout if layout.threads else None for buffer, layout in question.annotated
        }
        self._roles: dict[tuple[Gemm, IndexMap], str] = {}
        self._deciders: list[tuple[Gemm | Copy | LoopStep, int]] = []
        self._followers: list[Reduce | Fill] = []
        self.walks: list[tuple[Store, Buffer]] = []
        self._misindexed: list[FixedIndex] = []
        inside: set[Statement] = set()
        for statement, threads in question.threads:
            if type(statement) is Reduce or type(statement) is Fill:
                self._followers.append(statement)
            if statement in inside:
                continue
            if type(statement) is Parallel:
                inside.update(walk(statement.body))
                self._add_loop(statement, threads)
            else:
                self._add(statement, threads)

    def fix_layouts(self) -> None:
        """Raises a `Failure` if two of them disagree."""
        if self._misindexed:
            raise self._misindexed[0]
        for decider, threads in self._deciders:
            if isinstance(decider, LoopStep):
                self._fix_constant_uses(decider)
            elif isinstance(decider, Gemm):
                for operand, region in (("a", decider.a), ("b", decider.b), ("c", decider.c)):
                    if region.buffer.scope == FRAGMENT:
                        self._fix_operand(decider, operand, region)
            else:
                held = decider.source if decider.source.buffer.scope == FRAGMENT else decider.destination
                layout = tmem_layout(held.buffer.shape, threads) if held.is_whole else None
                self.fixed.setdefault(held.buffer.storage, layout)
        self._replicate_walked()

    def role(self, layout: Layout | None) -> str | None:
        """Return "accumulator" or "operand" if the threads hold a fragment as a tensor core wants it."""
        return self._roles.get((layout.origin, layout.thread)) if layout else None

    def check_reductions_and_fills(self, layouts: Layouts) -> None:
        """Raises a `Failure` over a fragment that one of these cannot use. Neither chooses a layout itself."""
        for statement in self._followers:
            if type(statement) is Reduce and statement.source.buffer.scope == FRAGMENT:
                ranks = len(statement.source.buffer.shape), len(statement.destination.buffer.shape)
                if ranks[0] == ranks[1] > 1 and not self.version.reduces_to_same_rank:
                    raise KeptAxis(statement, statement.destination.buffer)
            buffer = (statement.source if isinstance(statement, Reduce) else statement.destination).buffer
            is_missing = buffer.scope == FRAGMENT and not buffer.is_reducer and buffer.storage not in layouts
            if is_missing and self._is_only_filled(buffer.storage):
                raise NeverLaidOut(statement, buffer)

    def partial_fills(self) -> list[LoopStep]:
        """Each becomes a loop that follows its fragment, once that has a layout (backend/common/op/fill.h)."""
        fills = [fill for fill in self._followers if type(fill) is Fill and not fill.destination.is_whole]
        loops = ((Copy(fill.destination, fill.destination, line=fill.line), self._threads[fill]) for fill in fills)
        return [step for loop, threads in loops if (step := loop_step(loop, threads))]

    def is_filled(self, storage: Buffer) -> bool:
        return any(type(fill) is Fill and fill.destination.buffer.storage is storage for fill in self._followers)

    def _is_only_filled(self, storage: Buffer) -> bool:
        others = [statement for statement in self._threads if type(statement) not in (Fill, Reduce, Atomic)]
        regions = (region for statement in others for side in statement.accesses() for region in side)
        return all(region.buffer.storage is not storage for region in regions)

    def _add(self, statement: Statement, threads: int) -> None:
        if type(statement) is Gemm:
            self._deciders.append((statement, threads))
        elif type(statement) is Copy:
            scopes = (statement.source.buffer.scope, statement.destination.buffer.scope)
            if TMEM in scopes and FRAGMENT in scopes:
                self._deciders.append((statement, threads))
            elif (FRAGMENT in scopes or REDUCER in scopes) and statement.kind != "transpose":
                self._add_loop(statement, threads)
        elif type(statement) is Reduce:
            source, destination = statement.source.buffer, statement.destination.buffer
            if source.scope in (FRAGMENT, REDUCER) and destination.scope == FRAGMENT:
                step = reduce_step(statement, source, destination, statement.dim, threads)
                self._register(step, (source, destination))
        elif type(statement) is Call and statement.name == "finalize_reducer":
            buffers = [arg.buffer for arg in statement.args if type(arg) is Pointer]
            if buffers:
                self._register(FinalizeStep(statement, buffers[0], buffers[-1], threads), buffers)
        else:  # no layout says which thread reads an element outside T.Parallel, so every thread gets them all
            for buffer, indices, _ in elements_of(statement):
                is_wrapped = type(statement) is Store and buffer.scope == FRAGMENT and self._is_wrapped(statement)
                if is_wrapped and any(type(index) is int and index for index in indices):
                    self._misindexed.append(FixedIndex(statement, buffer))
                elif is_wrapped and any(low < high for low, high in map(bounds, indices)):
                    self.walks.append((cast(Store, statement), buffer))
                elif buffer.scope in (FRAGMENT, REDUCER):
                    self.fixed.setdefault(buffer.storage, replicated(buffer.shape, threads))

    def _is_wrapped(self, store: Store) -> bool:
        """AddWrapperForSingleBufStore puts such a store in a T.Parallel(1), so that it follows the fragment."""
        return store not in self._pipelined and all(each.kind != "thread" for each in variables(*store.values()))

    def _replicate_walked(self) -> None:
        """A T.Parallel(1) can follow only a layout with no copies. Otherwise it chooses, and every thread gets all."""
        for store, buffer in self.walks:
            threads, users = self._threads[store], self.users.get(buffer.storage, ())
            uses = [use for step in users if type(step) is LoopStep for use in step.uses if use.buffer is buffer]
            is_result = any(not isinstance(step, LoopStep) and step.destination is buffer for step in users)
            is_spread = uses and all(use.is_whole for use in uses) and element_count(buffer.shape) % threads == 0
            if is_result or not is_spread:
                self.fixed.setdefault(buffer.storage, replicated(buffer.shape, threads))

    def _add_loop(self, statement: Parallel | Copy, threads: int) -> None:
        if step := loop_step(statement, threads):
            self._register(step, [use.buffer for use in step.uses + step.updates])
            self._deciders.append((step, threads))

    def _register(self, step: Step, buffers: Iterable[Buffer]) -> None:
        self.steps.append(step)
        for buffer in buffers:
            self.users.setdefault(buffer.storage, []).append(step)

    def _fix_constant_uses(self, step: LoopStep) -> None:
        if step.indexed_twice:
            raise TwoIndices(step.statement, step.indexed_twice)
        for use in step.uses:
            if use.is_whole and step.iterations > 1:
                continue
            known = use.buffer.storage in self.fixed
            for index in use.indices:
                if type(index) is int and index:
                    raise FixedIndex(step.statement, use.buffer)
                if known and type(index) is not int:
                    break
            if not known and (use.is_constant or element_count(use.buffer.shape) == 1):
                self.fixed[use.buffer.storage] = replicated(use.buffer.shape, step.threads)

    def _fix_operand(self, gemm: Gemm, operand: str, region: Region) -> None:
        plan, storage = self.plans.get(gemm), region.buffer.storage
        modelled = plan is not None and region.is_whole and (operand == "c" or "E" not in gemm.options)
        forced = forced_layout(plan, operand) if plan and modelled else None
        if plan and plan.selected == "mma" and operand == "b" and plan.request.k < full_mma_k(plan.request):
            raise ShallowOperand(gemm, region.buffer)
        layout = forced and replace(forced, origin=gemm)
        earlier = self.fixed.setdefault(storage, layout)
        if plan and layout and plan.selected != "fma":
            self._roles[gemm, layout.thread] = "accumulator" if operand == "c" else "operand"
        if not earlier or not layout or earlier is layout:
            return
        if not earlier.thread or (earlier.origin and earlier.offset != layout.offset):  # the threads are not compared
            raise Clash(gemm, region.buffer, earlier, layout)
