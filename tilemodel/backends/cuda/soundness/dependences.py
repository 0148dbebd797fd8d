"""Does a pipelined loop compute what was written?

The first few iterations are run on labels in place of values: once as written, and then as scheduled, with everything
that is asynchronous as early as it can be, and again as late. Each read must see the same writes every time.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from math import inf
from typing import NamedTuple

from tilemodel.backends.cuda.decisions import LoopSchedule, Slot
from tilemodel.backends.cuda.inject_pipeline import versions_needed
from tilemodel.backends.cuda.lowered import LoweredKernel
from tilemodel.backends.cuda.pipeline_planning import NO_PIPELINE
from tilemodel.backends.cuda.soundness.footprints import Footprint, footprint
from tilemodel.core.reasons import Finding
from tilemodel.ir.analysis import bounds, variables
from tilemodel.ir.arithmetic import substitute
from tilemodel.ir.buffers import FRAGMENT, GLOBAL, IN_REGISTERS, VARIABLE, Buffer, Region
from tilemodel.ir.expressions import Expr, Var
from tilemodel.ir.statements import Copy, Gemm, If, Let, Loop, Statement, walk
from tilemodel.ir.tree import BARRIERS, Node, Phase, buffers_of, descend, lets_used, storages_of

# These keep the cost linear in the kernel's size.
MOST_ACCESSES = 64  # to one buffer in one iteration
MOST_ITERATIONS = 8

_CODE = "pipeline-wrong-value"
_ITERATIONS = {0: "the same iteration", -1: "the iteration before", 1: "the next iteration"}

Time = tuple[float, float]  # the steps after its iteration's own, and the place within a step
Branches = tuple[tuple[Expr, bool], ...]


class Timing(NamedTuple):
    """When a statement of the loop's body may run, and on which threads."""

    earliest: Time
    latest: Time
    on_producer: bool = False


class Access(NamedTuple):
    """`place` is its position in the loop as written."""

    place: int
    node: Node
    region: Region
    writes: bool
    branches: Branches
    timing: Timing


class Event(NamedTuple):
    """An access in one iteration, with those of its conditions that are still open."""

    iteration: int
    access: Access
    elements: Footprint
    branches: frozenset[tuple[Expr, bool]]

    @property
    def label(self) -> tuple[int, int]:
        return self.iteration, self.access.place


Seen = dict[tuple[int, int], list[Event]]  # for the label of each read, the writes that it sees, latest first


def check_dependences(lowered: LoweredKernel) -> Iterator[Finding]:
    for loop, schedule in lowered.loops.items():
        if schedule.kind == "pipelined":
            yield from _check_loop(loop, *_software_pipeline(schedule.slots, lowered), schedule.lag)
        elif schedule.kind == "warp-specialized":
            yield from _check_loop(loop, *_producer_and_consumer(loop, schedule, lowered), loop.stages)
            yield from _check_outer_loops(loop, lowered)
            yield from _check_early_loads(loop, lowered)


def _software_pipeline(slots: Sequence[Slot], lowered: LoweredKernel) -> tuple[list[Access], dict[Buffer, int]]:
    users: dict[Buffer, list[Slot]] = defaultdict(list)
    for slot in slots:
        for storage in storages_of(slot.node.reads + slot.node.writes):
            users[storage].append(slot)
    written = dict.fromkeys(region.buffer.storage for slot in slots for region in slot.node.writes)
    written_whole = {region.buffer for slot in slots for region in slot.node.writes}  # not only through a view
    moved = {storage for storage in written if not _keep_their_order(users[storage])}
    # A T.alloc_var is given versions too, but code generation makes it a scalar and drops the index.
    versions = {
        storage: versions_needed(storage, users[storage])
        for storage in written
        if storage in moved and storage.scope not in (GLOBAL, VARIABLE) and storage in written_whole
    }
    first_stage = {storage: min(slot.stage for slot in found) for storage, found in users.items()}
    accesses: list[Access] = []
    for slot in slots:
        time = (slot.stage, slot.order)
        # A wait is put only before readers in the load's stage or a later one (inject_pipeline.cc, PopulateWaitCounts).
        is_lost = slot.is_load and any(
            first_stage[region.buffer.storage] < slot.stage and lowered.instruction(inner.statement) == "CPAsync"
            for inner in descend((slot.node,))
            for region in inner.writes
        )
        _collect(slot.node, Timing(time, (inf, 0) if is_lost else time), (), moved, accesses)
    return accesses, versions


def _keep_their_order(slots: list[Slot]) -> bool:
    orders = [slot.order for slot in slots]
    return len({slot.stage for slot in slots}) == 1 and orders == sorted(orders)


def _producer_and_consumer(
    loop: Loop, schedule: LoopSchedule, lowered: LoweredKernel
) -> tuple[list[Access], Mapping[Buffer, int]]:
    """The producer may be `stages` iterations ahead, or finish each load only when a consumer waits for it."""
    places = {node: place for place, node in enumerate(descend(schedule.written))}
    touched = {region.buffer.storage for node in schedule.waits for region in node.reads + node.writes}
    written = {region.buffer.storage for node in schedule.written for region in node.writes}
    timings, wait = {}, inf
    for turn, node in reversed(list(enumerate(schedule.waits))):
        wait = min(wait, places.get(schedule.waits[node], inf))  # type: ignore[arg-type]
        timings[node] = Timing((-loop.stages, len(places) + turn), (0, min(wait, len(places)) - 1 / (turn + 2)), True)
    accesses: list[Access] = []
    head = Timing((-loop.stages, len(places) - 1), (0, -1), True)
    if repeated := [node for node in schedule.repeated if written & storages_of(node.own_reads)]:
        needed: set[Var] = set().union(*map(lets_used, schedule.waits))
        for node in reversed(repeated):
            if type(let := node.statement) is not Let or let.variable in needed:
                needed |= lets_used(node.around(()))
                timings[node.around(())] = head
                touched |= storages_of(node.own_reads)
    followed = written & (touched | lowered.versions.keys())
    for node in (node for node in timings if node not in places):
        _collect(node, head, (), followed, accesses)
    pending = list(reversed(schedule.written))
    while pending:
        node = pending.pop()
        if node.body and node in schedule.repeated:
            pending += reversed(node.body)
        else:
            time = (0, places[node])
            sides = [timings[node]] if node in timings else []
            if not sides or type(node.statement) is Let:  # the consumers keep a let that moves
                sides.append(Timing(time, time))
            for timing in sides:
                _collect(node, timing, (), followed, accesses)
    return accesses, lowered.versions


def _collect(node: Node, timing: Timing, branches: Branches, followed: set[Buffer], found: list[Access]) -> None:
    """Add, in program order, the accesses of `node` and its body to the `followed` allocations."""
    if not any(region.buffer.storage in followed for region in node.reads + node.writes):
        return
    for writes, regions in enumerate(node.statement.accesses()):
        for region in regions:
            if region.buffer.storage in followed and region.buffer.scope not in BARRIERS:
                found.append(Access(len(found), node, region, bool(writes), branches, timing))
    for holds, body in ((True, node.body), (False, node.orelse)):
        inside = (*branches, (node.statement.condition, holds)) if type(node.statement) is If else branches
        for inner in body:
            _collect(inner, timing, inside, followed, found)


def _is_plain_hand_over(loop: Loop, accesses: list[Access], versions: int, depth: int) -> bool:
    """One statement fills a tile anew in each iteration, and later ones read it: what pipelining is made for."""
    load, *uses = accesses
    tile, has_room = load.region.buffer, versions >= depth or not load.timing.on_producer
    if not (load.writes and tile.is_shared and not tile.base and has_room and load.timing.latest[0] < inf):
        return False
    mentioned = (*load.region.starts, *(condition for condition, _ in load.branches))
    is_regular = not any(loop.variable in variables(value) for value in mentioned)
    return is_regular and all(not use.writes and use.region.buffer is tile for use in uses)


def _check_loop(loop: Loop, accesses: list[Access], versions: Mapping[Buffer, int], depth: int) -> Iterator[Finding]:
    by_storage: dict[Buffer, list[Access]] = defaultdict(list)
    for access in accesses:
        by_storage[access.region.buffer.storage].append(access)
    for storage, own in by_storage.items():
        if len(own) > MOST_ACCESSES or _is_plain_hand_over(loop, own, versions.get(storage, 1), depth):
            continue
        events = list(_events(loop, own, int(min(bounds(loop.extent)[1], depth + 2, MOST_ITERATIONS))))

        def copy_of(event: Event) -> object:
            buffer = event.access.region.buffer
            side = buffer.scope in IN_REGISTERS and event.access.timing.on_producer
            return event.iteration % max(versions.get(buffer, 1), 1), side

        expected = _run(events, lambda event: None)
        runs = (_run(sorted(events, key=lambda event: _when(event, late)), copy_of) for late in (False, True))
        if finding := next(filter(None, (_compare(events, expected, seen) for seen in runs)), None):
            yield finding


def _events(loop: Loop, accesses: list[Access], iterations: int) -> Iterator[Event]:
    inner = _inner_variables(loop)
    for iteration in range(iterations):
        values = {loop.variable: loop.start + iteration}
        for access in accesses:
            branches = [(substitute(condition, values), holds) for condition, holds in access.branches]
            if any(not isinstance(value, Expr) and bool(value) != holds for value, holds in branches):
                continue
            region = access.region
            starts = tuple(substitute(start, values) for start in region.starts)
            elements = footprint(Region(region.buffer, starts, region.extents), inner)
            if elements.is_bounded or region.buffer.scope != GLOBAL:  # a gather is taken to miss the loop's own stores
                yield Event(iteration, access, elements, frozenset(b for b in branches if isinstance(b[0], Expr)))


def _inner_variables(loop: Loop) -> set[Var]:
    return {inner.variable for inner in walk(loop.body) if isinstance(inner, Loop | Let)}


def _when(event: Event, late: bool) -> tuple[float, float, int]:
    steps, place = event.access.timing.latest if late else event.access.timing.earliest
    return event.iteration + steps, place, event.access.place


def _run(events: list[Event], copy_of: Callable[[Event], object]) -> Seen:
    """`copy_of` tells which physical copy of the buffer an event touches."""
    history: dict[object, list[Event]] = defaultdict(list)
    seen: Seen = {}
    for event in events:
        if event.access.writes:
            history[copy_of(event)].append(event)
            continue
        visible = seen[event.label] = []
        for write in reversed(history[copy_of(event)]):
            if write.elements.meets(event.elements) and not any(_hides(later, write, event) for later in visible):
                visible.append(write)
    return seen


def _hides(later: Event, earlier: Event, read: Event) -> bool:
    """A conditional write is taken to replace its own earlier values, since a read of them is usually masked too."""
    if later.access is earlier.access and later.elements == earlier.elements:
        return True
    covers = later.elements.contains(earlier.elements) or later.elements.contains(read.elements)
    return covers and later.branches <= read.branches


def _compare(events: list[Event], expected: Seen, seen: Seen) -> Finding | None:
    for read in events:
        if not read.access.writes:
            meant, got = ({write.label: write for write in run[read.label]} for run in (expected, seen))
            if meant.keys() != got.keys():
                missed = next((write for label, write in meant.items() if label not in got), None)
                return _finding(read, missed, next((write for label, write in got.items() if label not in meant), None))
    return None


def _finding(read: Event, missed: Event | None, instead: Event | None) -> Finding:
    def origin(write: Event | None) -> str:
        if write is None:
            return "what it held before the loop"
        distance = write.iteration - read.iteration
        when = _ITERATIONS.get(distance, f"{abs(distance)} iterations {'later' if distance > 0 else 'before'}")
        return f"what line {write.access.node.line} writes {'in ' * (distance in _ITERATIONS)}{when}"

    buffer, code = read.access.region.buffer, _CODE
    if missed and buffer.scope in IN_REGISTERS and missed.access.timing.on_producer != read.access.timing.on_producer:
        outcome = f"Warp specialisation gives the two lines to different threads, each with its own {buffer.name}"
        code = "fragment-split" if buffer.scope == FRAGMENT else code
    elif missed and missed.access.timing.latest[0] == inf and missed.label < read.label:
        outcome = "In the pipeline that load is a cp.async for which nothing waits"
    else:
        outcome = f"In the pipeline it can find {origin(instead)}" if instead else "In the pipeline it can miss that"
    message = f"As written, this line finds in {buffer.name} {origin(missed)}. {outcome}."
    return Finding("error", code, message, f"{_remedy(buffer)}, {NO_PIPELINE}.", read.access.node.line)


def _first_reads(statements: Iterable[Statement]) -> dict[Buffer, Statement]:
    """For each allocation that `statements` read before they write it, the statement that does."""
    found: dict[Buffer, Statement] = {}
    written: set[Buffer] = set()
    for statement in statements:
        reads, writes = statement.accesses()
        may_clear = statement.c if type(statement) is Gemm and statement.clear_accum is not False else None
        for read in reads:
            if read.buffer.storage not in written and read is not may_clear:
                found.setdefault(read.buffer.storage, statement)
        written.update(write.buffer.storage for write in writes)
    return found


def _check_outer_loops(loop: Loop, lowered: LoweredKernel) -> Iterator[Finding]:
    """The split is made inside any loops around this one, and takes with it what sets up either side's registers."""
    for outer in descend(lowered.body):
        around = outer.statement
        if type(around) is not Loop or around is loop or bounds(around.extent)[1] < 2:
            continue
        sides = {node.statement.name: node for node in outer.below if type(node.statement) is Phase}
        if "producer" not in sides:
            continue
        inside = dict.fromkeys(walk(around.body))
        leaves = [node for node in outer.below if not node.body]
        updates = {write.buffer.storage: node for node in leaves if node.statement in inside for write in node.writes}
        resets = {w.buffer.storage: node for node in leaves if node.statement not in inside for w in node.writes}
        stale = buffers_of(sides["producer"].reads) - buffers_of(sides["producer"].writes)
        for buffer, reader in _first_reads(inside).items():
            if buffer.scope not in IN_REGISTERS or buffer not in updates:
                continue
            carried = f"The loop at line {around.line} carries {buffer.name} from one iteration to the next."
            if buffer in resets:
                message = f"{carried} Warp specialisation moves line {resets[buffer].line} into it, which resets that."
            elif buffer in stale and updates[buffer] in sides["consumer"].below:
                message = f"{carried} Only the consumer threads update it, and the producer has a copy of its own."
            else:
                continue
            fix = f"Set tl.disable_warp_specialized in pass_configs, {NO_PIPELINE}."
            yield Finding("error", _CODE, message, fix, reader.line)


def _check_early_loads(loop: Loop, lowered: LoweredKernel) -> Iterator[Finding]:
    """A TMA load above the loop is waited for only inside it (producer_consumer_ws.cc:1223)."""
    statements = list(lowered.threads)
    for load in lowered.producer.early_loads:
        if type(load) is not Copy or "barrier" in load.options:
            continue
        tile = load.destination.buffer.storage
        for between in statements[statements.index(load) + 1 : statements.index(loop)]:
            if any(tile in storages_of(regions) for regions in between.accesses()):
                message = (
                    f"The load of {tile.name} at line {load.line} goes to TMA, and nothing waits for it until the loop "
                    f"at line {loop.line}. This line uses {tile.name} before it has arrived."
                )
                yield Finding("error", _CODE, message, f"Give line {load.line} disable_tma=True.", between.line)
                break


def _remedy(buffer: Buffer) -> str:
    if buffer.scope == GLOBAL:
        return "Carry the value from one iteration to the next in a fragment"
    if buffer.is_shared:
        return "Give each load a tile of its own, which every iteration fills once and then only reads"
    if buffer.scope == FRAGMENT:
        return "Move the line that fills it below the first use of the loaded tiles"
    return f"Make {buffer.name} a plain name, computed from the loop's variable at the top of the loop's body"
