"""Automatic warp specialisation: extra threads load the tiles while the author's compute.

This mirrors src/cuda/transform/producer_consumer_ws.cc and ws_analysis.cc.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Literal

from tilemodel.backends.cuda.copies import is_asynchronous, is_tma_load, triggers_warp_specialization
from tilemodel.backends.cuda.lowered import Lowering
from tilemodel.backends.cuda.multi_version_buffers import version_buffers
from tilemodel.backends.cuda.pipeline_planning import is_load
from tilemodel.backends.cuda.prelude import Split
from tilemodel.backends.cuda.threads import WARP_GROUP_THREADS
from tilemodel.core.reasons import Finding
from tilemodel.ir.buffers import FRAGMENT, GLOBAL, LOCAL, SHARED, STATIC_SHARED, VARIABLE
from tilemodel.ir.statements import Block, Call, Copy, If, Let, Loop, Store, While
from tilemodel.ir.tree import BARRIERS, TILE_OPERATIONS, Guard, Node, buffers_of, descend, lets_used
from tilemodel.models.copy.facts import Pipeline

_CP_ASYNC_CALLS = ("ptx_cp_async", "ptx_commit_group", "ptx_wait_group")
_ON_CHIP = (SHARED, STATIC_SHARED, LOCAL, VARIABLE)

Path = list[tuple[Sequence[Node], int]]
# A TMA load, an explicit cp.async, a loop that fills shared memory from global, or anything else.
Role = Literal["tma", "cp.async", "elements", "consumer"]


def specialize(nodes: list[Node], state: Lowering) -> list[Node]:
    """`nodes` with the first pipelined loop split between producer and consumer, if the compiler does that."""
    if not state.target.has_tma or state.config("tl.disable_warp_specialized"):
        return nodes
    everything = descend(nodes)
    if state.every(Block) and any(type(block := node.statement) is Block and block.name == "ws" for node in everything):
        return nodes
    loops = {node: node.statement for node in everything if type(node.statement) is Loop and node.statement.stages}
    if not any(triggers_warp_specialization(inner.statement, state) for node in loops for inner in node.below):
        return nodes
    versions, misshapen = version_buffers(nodes, state)
    first, loop = next(iter(loops.items()))
    path = _path_to(first, nodes)
    body, is_guarded = _flat_body(first.body)
    roles = {node: _role(node, state) for node in body}
    enclosing = [type(siblings[place].statement) for siblings, place in path[:-1]]
    is_in_while, is_nested = While in enclosing, Loop in enclosing
    if "tma" not in roles.values() or (is_in_while and state.version.declines_inside_while):
        _abandon(list(loops.values()), state)
        return nodes
    if is_in_while:
        message = "Warp specialisation cannot split a pipelined loop that is inside a while loop."
        fix = "Use a T.serial loop with a condition, set tl.disable_warp_specialized, or use TileLang 0.1.16."
        state.refuse("specialization-crash", message, fix, loop.line)
    state.versions |= versions
    state.misshapen |= misshapen
    producer, consumer = _divide(loop, roles, [] if is_nested else _prelude(path), state)
    producer_loop = _with_body(first, body, producer)
    if state.version.narrows_producer and state.producer_only_issues_tma and body[0] is first.body[0]:
        producer_loop = Node(Guard(loop.line), [producer_loop])
    state.producer_only_issues_tma &= not (is_guarded or is_nested)  # either makes the producer keep a counter
    split = Split(
        [producer_loop], [_with_body(first, body, consumer)], state.version.keeps_prelude_nested, bool(state.every(Let))
    )
    rebuilt = split.rebuild(path)
    _share_threads(split, state)
    return rebuilt


def _path_to(loop: Node, nodes: Sequence[Node]) -> Path:
    for place, node in enumerate(nodes):
        if node is loop:
            return [(nodes, place)]
        if node.body and (rest := _path_to(loop, node.body) or _path_to(loop, node.orelse)):
            return [(nodes, place), *rest]
    return []


def _prelude(path: Path) -> list[Node]:
    return [node for siblings, place in path for node in siblings[:place]]


def _after_lets(nodes: Sequence[Node]) -> Sequence[Node]:
    for place, node in enumerate(nodes):
        if type(node.statement) is not Let:
            return nodes[place:]
    return ()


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


def _role(node: Node, state: Lowering) -> Role:
    statement = node.statement
    if type(statement) in TILE_OPERATIONS:
        if type(statement) is not Copy or not node.tiles:
            return "consumer"
        if is_tma_load(statement, state) or state.is_tma_im2col(statement):
            return "tma"
        return "cp.async" if is_asynchronous(statement) else "consumer"
    stores_to_shared = False
    for inner in (node, *node.below):
        if type(call := inner.statement) is Call and call.name in _CP_ASYNC_CALLS:
            return "cp.async"
        stores_to_shared |= type(store := inner.statement) is Store and store.buffer.is_shared
    is_fed_from_global = stores_to_shared and node.reads_scope(GLOBAL) and not node.reads_scope(*_ON_CHIP)
    return "elements" if is_fed_from_global else "consumer"


def _abandon(loops: list[Loop], state: Lowering) -> None:
    """The pass has found a TMA load that it cannot move. It then takes num_stages off every loop of the kernel."""
    reason = "Warp specialisation starts and gives up, which turns pipelining off for the whole kernel."
    for loop in loops:
        if not (loop.order and loop.stage):
            state.decide_loop(loop, "sequential", reason)
    message = f"{reason} It needs a TMA load directly in the first pipelined loop, and that loop not inside a while."
    fix = "Move the copy out of the inner loop or condition, or set tl.disable_warp_specialized in pass_configs."
    state.findings.append(Finding("warning", "pipeline-lost", message, fix, loops[0].line))


def _is_plain_load(node: Node, state: Lowering) -> bool:
    """Whether `node`, perhaps under conditions, is a same-dtype load that the threads must do themselves."""
    while type(node.statement) is If and len(node.body) == 1 and not node.orelse:
        node = node.body[0]
    copy = node.statement
    if not (type(copy) is Copy and is_load(copy) and copy.kind == "copy"):
        return False
    return copy.source.buffer.dtype == copy.destination.buffer.dtype and _role(node, state) == "consumer"


def _is_movable(node: Node, state: Lowering) -> bool:
    """Whether a statement that comes before the first use of a loaded tile may go to the producer as well."""
    if _is_plain_load(node, state):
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
    tiles = {region.buffer.storage for region in filler.writes}
    readers: list[int] = []
    writers: list[int] = []
    for place, node in enumerate(consumers):
        if node.tiles and not tiles.isdisjoint(node.tiles):
            for regions, places in ((node.reads, readers), (node.writes, writers)):
                for region in regions:
                    if region.buffer.storage in tiles:
                        places.append(place)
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
    waits: list[int], producers: list[Node], consumers: list[Node], state: Lowering
) -> list[list[Node]]:
    """For each TMA load, the consumer statements just before its wait that move to the producer."""

    def can_move(node: Node) -> bool:
        if type(node.statement) is Let:
            return any(node.statement.variable in lets_used(producer) for producer in producers)
        return _is_movable(node, state)

    prefixes, cursor = [], 0
    for wait in waits:
        prefix = consumers[cursor:wait]
        prefixes.append(prefix if all(map(can_move, prefix)) else [])
        cursor = max(cursor, wait)
    return prefixes


def _divide(loop: Loop, roles: dict[Node, Role], prelude: list[Node], state: Lowering) -> tuple[list[Node], list[Node]]:
    """The bodies of the producer's loop and of the consumer's."""
    loads: list[Node] = []
    helpers: list[Node] = []
    consumers: list[Node] = []
    for node, role in roles.items():
        (consumers if role == "consumer" else loads if role == "tma" else helpers).append(node)
    windows = _windows(loads, helpers, consumers)
    prefixes = _moved_prefixes([wait for wait, _ in windows], loads + helpers, consumers, state)
    moved = [node for prefix in prefixes for node in prefix if type(node.statement) is not Let]
    early_loads = [
        node for node in prelude if node.tiles and _role(node, state) == "tma" and _users(node, consumers)[0]
    ]

    # A pair of barriers, "full" and "empty", for each stage of each load; loads that are used together share them.
    pairs = 1 if len(set(windows)) == 1 and not helpers else len(loads)
    state.barriers += 2 * pairs * loop.stages + len(early_loads)
    plain_loads = [node for node in consumers if node.tiles and _is_plain_load(node, state)]
    by_threads = plain_loads + [node for node in helpers if roles[node] == "elements"]
    state.producer_threads = state.kernel.thread_extents[0] if by_threads else WARP_GROUP_THREADS
    state.producer_only_issues_tma = not helpers and not moved
    for node in loads + early_loads + plain_loads:
        if not node.body:
            state.pipelines[node.statement] = Pipeline.SPECIALIZED
    state.early_loads = [node.statement for node in early_loads]
    for node in descend(helpers):
        state.pipelines[node.statement] = Pipeline.SOFTWARE

    reason = f"The load at line {loads[0].line} can use TMA, so {state.producer_threads} more threads do the loading"
    why_many = f": as many as compute, since line {by_threads[0].line} loads without TMA" if by_threads else ""
    state.decide_loop(loop, "warp-specialized", f"{reason}{why_many}.")
    staying = [node for node in consumers if node not in moved]
    _check_registers_stay_private(helpers + moved, staying, state)
    _check_lets_reach_producer(loads + helpers + moved, consumers, prefixes, state)
    wait = [Node(Guard(loop.line))] * (pairs > 1)
    producer = helpers + [node for early, load in zip(prefixes, loads, strict=True) for node in (*wait, *early, load)]
    return producer, staying


def _check_lets_reach_producer(
    producers: list[Node], consumers: list[Node], prefixes: list[list[Node]], state: Lowering
) -> None:
    for node in consumers:
        let = node.statement
        if type(let) is not Let or any(node in prefix for prefix in prefixes):
            continue
        if any(let.variable in lets_used(producer) for producer in producers):
            message = f"A load needs {let.variable}, but specialisation leaves this line with the consumer threads."
            state.refuse("specialization-crash", message, "Move this line to the top of the loop's body.", let.line)


def _check_registers_stay_private(producers: list[Node], consumers: list[Node], state: Lowering) -> None:
    """The producer gets fragments of its own, so nothing passes through one between it and the consumer."""
    if not producers:
        return
    read = buffers_of(region for node in consumers for region in node.reads)
    written = buffers_of(region for node in consumers for region in node.writes)
    for node in producers:
        crossing = (buffers_of(node.writes) & read) | (buffers_of(node.reads) & written)
        if names := [buffer.name for buffer in crossing if buffer.scope == FRAGMENT]:
            message = f"This statement moves to the producer threads, which do not share the consumers' {min(names)}."
            fix = "Move it below the first use of the loaded tiles, or set tl.disable_warp_specialized."
            state.findings.append(Finding("warning", "fragment-split", message, fix, node.line))


def _share_threads(split: Split, state: Lowering) -> None:
    """The producer takes the first threads. What stays before the split runs on the producer's and the consumer's."""
    added, asked = state.producer_threads, state.kernel.thread_extents[0]
    threads = dict.fromkeys(state.threads, range(added, added + asked))
    for statement, span in state.threads.items():
        if len(span) != asked:
            threads[statement] = range(span.start + added, span.stop + added)
    consumers = {node.statement for node in descend(split.consumer)}
    for nodes, everyone in ((split.shared, range(added + asked)), (split.producer, range(added))):
        for node in descend(nodes):
            if node.statement not in consumers and (written := state.threads.get(node.statement)):
                threads[node.statement] = everyone if len(written) == asked else written
    state.threads = threads
