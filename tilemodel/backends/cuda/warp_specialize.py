"""ProducerConsumerWarpSpecialized: extra threads load the tiles while the author's compute.

This mirrors src/cuda/transform/producer_consumer_ws.cc and ws_analysis.cc.
"""

from collections.abc import Iterator, Sequence
from itertools import dropwhile
from typing import Literal, NamedTuple

from tilemodel.backends.cuda.copies import is_asynchronous, is_tma_load, triggers_warp_specialization
from tilemodel.backends.cuda.decisions import Diagnostic, LoopSchedule, Producer, not_modelled, refusal, warning
from tilemodel.backends.cuda.lowered import LoweredKernel
from tilemodel.backends.cuda.multi_version_buffers import version_buffers
from tilemodel.backends.cuda.pipeline_planning import is_load
from tilemodel.backends.cuda.prelude import Split
from tilemodel.hardware.targets import WARP_GROUP_THREADS
from tilemodel.ir.analysis import variables
from tilemodel.ir.buffers import GLOBAL, LOCAL, SHARED, STATIC_SHARED, VARIABLE
from tilemodel.ir.expressions import Op
from tilemodel.ir.statements import Block, Call, Copy, If, Let, Loop, Statement, Store, While
from tilemodel.ir.tree import BARRIERS, TILE_OPERATIONS, Guard, Node, any_overlap, descend, lets_used, storages_of
from tilemodel.models.copy.facts import Pipeline

_CP_ASYNC_CALLS = ("ptx_cp_async", "ptx_commit_group", "ptx_wait_group")
_ON_CHIP = (SHARED, STATIC_SHARED, LOCAL, VARIABLE)

Path = list[tuple[Sequence[Node], int]]
# A TMA load, an explicit cp.async, a loop that fills shared memory from global, or anything else.
Role = Literal["tma", "cp.async", "elements", "consumer"]


class _Division(NamedTuple):
    """The statements of a loop's body, by where they go."""

    loads: list[Node]  # by TMA
    helpers: list[Node]  # the producer's other loads
    consumers: list[Node]  # all the rest
    prefixes: list[list[Node]]  # for each TMA load, the consumers that are moved to just before it
    waits: list[int]  # for each TMA load, the place of the consumer that waits for it
    barrier_pairs: int  # "full" and "empty", in each stage

    @property
    def moved(self) -> list[Node]:
        return [node for prefix in self.prefixes for node in prefix if type(node.statement) is not Let]

    @property
    def staying(self) -> list[Node]:
        moved = self.moved
        return [node for node in self.consumers if node not in moved]

    @property
    def awaited(self) -> dict[Node, Node | None]:
        found: dict[Node, Node | None] = dict.fromkeys(self.helpers)
        for prefix, load, wait in zip(self.prefixes, self.loads, self.waits, strict=True):
            found |= dict.fromkeys((*prefix, load), self.consumers[wait] if self.consumers else None)
        return found


def specialize_warps(lowered: LoweredKernel) -> LoweredKernel:
    """Split the first pipelined loop between a producer and a consumer, if some pipelined load can use TMA."""
    if not lowered.target.has_tma or lowered.config("tl.disable_warp_specialized"):
        return lowered
    everything = descend(lowered.body)
    if any(type(block := node.statement) is Block and block.name == "ws" for node in everything):
        return lowered
    loops = {node: node.statement for node in everything if type(node.statement) is Loop and node.statement.stages}
    if not any(triggers_warp_specialization(inner.statement, lowered) for node in loops for inner in node.below):
        return lowered
    versioned = version_buffers(lowered)
    first, loop = next(iter(loops.items()))
    path = _path_to(first, lowered.body)
    roles = {node: _role(node, lowered) for node in _flat_body(first.body)[0]}
    is_in_while = any(type(siblings[place].statement) is While for siblings, place in path)
    if "tma" not in roles.values() or (is_in_while and lowered.version.declines_inside_while):
        return _abandon(list(loops.values()), lowered._replace(diagnostics=versioned.diagnostics))
    if is_in_while:
        message = "Warp specialisation cannot split a pipelined loop that is inside a while loop."
        fix = "Set tl.disable_warp_specialized in pass_configs, or use TileLang 0.1.16."
        versioned = versioned.with_diagnostics([refusal("specialization-crash", message, fix, loop.line)])
    tests = [branch.condition for siblings, place in path if type(branch := siblings[place].statement) is If]
    if not variables(*tests).isdisjoint(lowered.kernel.thread_variables[:1]):
        cause = "Warp specialisation under a test of the thread's index, which can lose the producer or the consumer,"
        versioned = versioned.with_diagnostics([not_modelled(cause, loop.line)])
    return _split_loop(first, loop, path, roles, versioned)


def _split_loop(node: Node, loop: Loop, path: Path, roles: dict[Node, Role], lowered: LoweredKernel) -> LoweredKernel:
    body, is_guarded = _flat_body(node.body)
    is_nested = any(type(siblings[place].statement) is Loop for siblings, place in path[:-1])
    parts = _divide(roles, lowered)
    prelude = [] if is_nested else [before for siblings, place in path for before in siblings[:place]]
    early = [
        load for load in prelude if load.tiles and _users(load, parts.consumers)[0] and _role(load, lowered) == "tma"
    ]
    plain = [load for load in parts.consumers if load.tiles and _is_plain_load(load, lowered)]
    pipelines = {load.statement: Pipeline.SPECIALIZED for load in parts.loads + early + plain if not load.body}
    pipelines |= {helper.statement: Pipeline.SOFTWARE for helper in descend(parts.helpers)}

    by_threads = plain + [helper for helper in parts.helpers if roles[helper] == "elements"]
    added = lowered.kernel.thread_extents[0] if by_threads else WARP_GROUP_THREADS
    reason = f"The load at line {parts.loads[0].line} can use TMA, so {added} more threads do the loading"
    why_many = f": as many as compute, since line {by_threads[0].line} loads without TMA" if by_threads else ""

    only_tma = not parts.helpers and not parts.moved
    wait = [Node(Guard(loop.line))] * (parts.barrier_pairs > 1)  # on each load's own "empty" barrier
    steps = [step for prefix, load in zip(parts.prefixes, parts.loads, strict=True) for step in (*wait, *prefix, load)]
    producer = _with_body(node, body, parts.helpers + steps)
    if lowered.version.narrows_producer and only_tma and body[0] is node.body[0]:
        producer = Node(Guard(loop.line, Op("shuffle_elect", (added,))), [producer])
    consumer = _with_body(node, body, parts.staying)
    repeated = node.below[: node.below.index(body[0])]
    split = Split([producer], [consumer], lowered.version.keeps_prelude_nested, bool(lowered.every(Let)))
    return lowered._replace(
        body=split.rebuild(path),
        threads=_share_threads(split, added, lowered),
        # A condition or an outer loop makes the producer keep a counter as well.
        producer=Producer(added, only_tma and not (is_guarded or is_nested), [load.statement for load in early]),
        loops={loop: LoopSchedule("warp-specialized", f"{reason}{why_many}.", (), node.body, repeated, parts.awaited)},
        pipelines=pipelines,
        added_barriers=2 * parts.barrier_pairs * loop.stages + len(early),
    ).with_diagnostics(_check_lets_reach_producer(parts))


def _path_to(loop: Node, nodes: Sequence[Node]) -> Path:
    for place, node in enumerate(nodes):
        if node is loop:
            return [(nodes, place)]
        if node.body and (rest := _path_to(loop, node.body) or _path_to(loop, node.orelse)):
            return [(nodes, place), *rest]
    return []


def _after_lets(nodes: Sequence[Node]) -> list[Node]:
    return list(dropwhile(lambda node: type(node.statement) is Let, nodes))


def _flat_body(nodes: Sequence[Node]) -> tuple[Sequence[Node], bool]:
    """The statements to divide: those after the leading lets, and inside one `if` that covers them all."""
    nodes = _after_lets(nodes)
    if len(nodes) == 1 and type(nodes[0].statement) is If and not nodes[0].orelse:
        return _after_lets(nodes[0].body), True
    return nodes, False


def _with_body(node: Node, old: Sequence[Node], new: list[Node]) -> Node:
    """`node` with the statements that `_flat_body` found replaced."""
    if node.body[-1] is old[-1]:
        return node.around([*node.body[: -len(old)], *new])
    return node.around([*node.body[:-1], _with_body(node.body[-1], old, new)])


def _role(node: Node, lowered: LoweredKernel) -> Role:
    statement = node.statement
    if type(statement) in TILE_OPERATIONS:
        if type(statement) is not Copy or not node.tiles:
            return "consumer"
        if is_tma_load(statement, lowered) or lowered.is_tma_im2col(statement):
            return "tma"
        return "cp.async" if is_asynchronous(statement) else "consumer"
    stores_to_shared = False
    for inner in (node, *node.below):
        if type(call := inner.statement) is Call and call.name in _CP_ASYNC_CALLS:
            return "cp.async"
        stores_to_shared |= type(store := inner.statement) is Store and store.buffer.is_shared
    is_fed_from_global = stores_to_shared and node.reads_scope(GLOBAL) and not node.reads_scope(*_ON_CHIP)
    return "elements" if is_fed_from_global else "consumer"


def _abandon(loops: list[Loop], lowered: LoweredKernel) -> LoweredKernel:
    """The pass has found a TMA load that it cannot move. It then takes num_stages off every loop of the kernel."""
    reason = "Warp specialisation starts and gives up, which turns pipelining off for the whole kernel."
    schedules = {loop: LoopSchedule("sequential", reason) for loop in loops if not (loop.order and loop.stage)}
    message = f"{reason} It needs a TMA load directly in the first pipelined loop, and that loop not inside a while."
    fix = "Move the copy out of the inner loop or condition, or set tl.disable_warp_specialized in pass_configs."
    return lowered._replace(loops=schedules).with_diagnostics([warning("pipeline-lost", message, fix, loops[0].line)])


def _is_plain_load(node: Node, lowered: LoweredKernel) -> bool:
    """Whether `node`, perhaps under conditions, is a same-dtype load that the threads must do themselves."""
    while type(node.statement) is If and len(node.body) == 1 and not node.orelse:
        node = node.body[0]
    copy = node.statement
    if not (type(copy) is Copy and is_load(copy) and copy.kind == "copy"):
        return False
    return copy.source.buffer.dtype == copy.destination.buffer.dtype and _role(node, lowered) == "consumer"


def _is_movable(node: Node, lowered: LoweredKernel) -> bool:
    """Whether a statement that comes before the first use of a loaded tile may go to the producer as well."""
    if _is_plain_load(node, lowered):
        return True
    has_work = False
    for inner in (node, *node.below):
        if type(store := inner.statement) is Store:
            if not store.buffer.is_shared:
                return False
            has_work = True
        elif type(call := inner.statement) is Call:
            if call.name == "sync_grid":
                return False
            has_work |= call.name == "sync_threads"
    return (has_work or node.reads_scope(GLOBAL)) and not node.reads_scope(*_ON_CHIP, *BARRIERS)


def _users(filler: Node, consumers: list[Node]) -> tuple[list[int], list[int]]:
    """The places of the consumers that read what `filler` puts in shared memory, and of those that write it."""
    tiles = storages_of(filler.writes)
    users = [(place, node) for place, node in enumerate(consumers) if not tiles.isdisjoint(node.tiles)]
    readers = [place for place, node in users if any(region.buffer.storage in tiles for region in node.reads)]
    writers = [place for place, node in users if any(region.buffer.storage in tiles for region in node.writes)]
    return readers, writers


def _windows(loads: list[Node], helpers: list[Node], consumers: list[Node]) -> list[tuple[int, int]]:
    """For each TMA load, the consumer that waits for it and the one after which its tile is free."""
    helped = [place for helper in helpers for place in _users(helper, consumers)[0]]
    windows = []
    for load in loads:
        readers, writers = _users(load, consumers)
        windows.append((min(readers + helped) if readers else 0, max(readers + writers or [len(consumers) - 1])))
    return windows


def _moved_prefixes(
    waits: list[int], producers: list[Node], consumers: list[Node], lowered: LoweredKernel
) -> list[list[Node]]:
    """For each TMA load, the consumer statements just before its wait that move to the producer."""

    def can_move(node: Node) -> bool:
        if type(node.statement) is Let:
            return any(node.statement.variable in lets_used(producer) for producer in producers)
        return _is_movable(node, lowered)

    prefixes, cursor = [], 0
    for wait in waits:
        prefix = consumers[cursor:wait]
        prefixes.append(prefix if all(map(can_move, prefix)) else [])
        cursor = max(cursor, wait)
    return prefixes


def _divide(roles: dict[Node, Role], lowered: LoweredKernel) -> _Division:
    loads = [node for node, role in roles.items() if role == "tma"]
    helpers = [node for node, role in roles.items() if role in ("cp.async", "elements")]
    consumers = [node for node, role in roles.items() if role == "consumer"]
    windows = _windows(loads, helpers, consumers)
    waits = [wait for wait, _ in windows]
    prefixes = _moved_prefixes(waits, loads + helpers, consumers, lowered)
    are_used_together = len(set(windows)) == 1 and not helpers
    return _Division(loads, helpers, consumers, prefixes, waits, 1 if are_used_together else len(loads))


def _check_lets_reach_producer(parts: _Division) -> Iterator[Diagnostic]:
    producers = parts.loads + parts.helpers + parts.moved
    for node in parts.consumers:
        let = node.statement
        if type(let) is not Let or any(node in prefix for prefix in parts.prefixes):
            continue
        if any(let.variable in lets_used(producer) for producer in producers):
            message = f"A load needs {let.variable}, but specialisation leaves this line with the consumer threads."
            yield refusal("specialization-crash", message, _fix_for(node, parts), let.line)


def _fix_for(let: Node, parts: _Division) -> str:
    """The let may move up only if nothing above it writes what it reads."""
    above = parts.consumers[: parts.consumers.index(let)] + parts.loads + parts.helpers
    if any(any_overlap(node.writes, let.reads) for node in above):
        return "Compute the value from global memory alone, at the top of the loop's body, or set num_stages=0."
    return "Move this line to the top of the loop's body."


def _share_threads(split: Split, added: int, lowered: LoweredKernel) -> dict[Statement, range]:
    """The producer takes the first threads. What stays before the split runs on the producer's and the consumer's."""
    asked = lowered.kernel.thread_extents[0]
    threads = dict.fromkeys(lowered.threads, range(added, added + asked))
    for statement, span in lowered.threads.items():
        if len(span) != asked:
            threads[statement] = range(span.start + added, span.stop + added)
    consumers = {node.statement for node in descend(split.consumer)}
    for nodes, everyone in ((split.shared, range(added + asked)), (split.producer, range(added))):
        for node in descend(nodes):
            if node.statement not in consumers and (written := lowered.threads.get(node.statement)):
                threads[node.statement] = everyone if len(written) == asked else written
    return threads
