"""The versions that warp specialisation gives to buffers (src/cuda/transform/multi_version_buffer_rewriter.cc).

The pass runs over every pipelined loop of the kernel, though only the first is then split.
"""

from __future__ import annotations

from collections.abc import Sequence

from tilemodel.backends.cuda.lowered import Lowering
from tilemodel.ir.buffers import BARRIER, GLOBAL, Buffer, Region
from tilemodel.ir.statements import If, Let, Loop, Store, While
from tilemodel.ir.tree import TILE_OPERATIONS, Node, descend

_UNSPECIALIZED = "or set tl.disable_warp_specialized in pass_configs"

Versions = dict[Buffer, tuple[int, Loop]]


def version_buffers(nodes: Sequence[Node], state: Lowering) -> tuple[dict[Buffer, int], dict[Buffer, int]]:
    """Each buffer's versions, and the line of any use that is left without them."""
    versions: Versions = {}
    _visit(nodes, versions, state, is_pipelined=False)
    return {buffer: count for buffer, (count, _) in versions.items()}, _used_earlier(nodes, versions)


def _used_earlier(nodes: Sequence[Node], versions: Versions) -> dict[Buffer, int]:
    """The line of a use that comes before the loop that gives a buffer its versions, and so is left without."""
    waiting = {buffer: loop for buffer, (_, loop) in versions.items()}
    lines: dict[Buffer, int] = {}
    for node in descend(nodes):
        if type(node.statement) is Loop:
            waiting = {buffer: loop for buffer, loop in waiting.items() if loop is not node.statement}
        if not waiting:
            break
        if node.tiles and not node.body:
            for region in node.reads + node.writes:
                if region.buffer in waiting:
                    lines[region.buffer] = node.line
    return lines


def _visit(nodes: Sequence[Node], versions: Versions, state: Lowering, *, is_pipelined: bool) -> None:
    for node in nodes:
        statement = node.statement
        is_inside = is_pipelined
        if type(statement) is Loop and statement.stages > 0:
            is_inside = True
            barriers = [buffer for buffer in state.kernel.buffers if buffer.scope == BARRIER]
            for buffer in barriers + (_handed_over(node.body) if statement.stages > 1 else []):
                versions.setdefault(buffer, (statement.stages, statement))
        elif type(statement) is While and is_pipelined:
            message = "Warp specialisation cannot classify a while loop inside a pipelined loop."
            state.refuse("specialization-crash", message, f"Use a T.serial loop, {_UNSPECIALIZED}.", node.line)
        elif versions and not is_pipelined:
            _check_escape(node, versions, state)
        if node.below:
            _visit((*node.body, *node.orelse), versions, state, is_pipelined=is_inside)


def _check_escape(node: Node, versions: Versions, state: Lowering) -> None:
    for region in node.own_reads if node.body else (*node.reads, *node.writes):
        if region.buffer in versions:
            name = region.buffer.name
            message = f"{name} has one version for each stage of a warp-specialized loop, and is used after that loop."
            state.refuse("versions-escape", message, f"Use another buffer here, {_UNSPECIALIZED}.", node.line)
            return


def _touching_tiles(nodes: Sequence[Node]) -> list[Node]:
    """The statements that touch shared memory, seen through any conditions around them."""
    found = []
    for node in nodes:
        if type(node.statement) is If:
            found += _touching_tiles((*node.body, *node.orelse))
        elif node.tiles:
            found.append(node)
    return found


def _shared(regions: Sequence[Region]) -> set[Buffer]:
    return {region.buffer for region in regions if region.buffer.is_shared}


def _produces(node: Node) -> bool:
    """Whether `node` stores to shared memory what it takes from global memory alone."""
    is_shared_store = type(node.statement) is Store and node.statement.buffer.is_shared
    return is_shared_store and all(read.buffer.scope == GLOBAL for read in node.reads)


def _handed_over(body: Sequence[Node]) -> list[Buffer]:
    """The shared buffers that one statement fills from global memory and another reads."""
    produced: set[Buffer] = set()
    consumed: set[Buffer] = set()
    first_is_load: dict[Buffer, bool] = {}
    handed_over: set[Buffer] = set()
    for node in _touching_tiles(body):
        reads, writes, roles = _shared(node.reads), set(), set()
        for leaf in (node, *node.below):
            if not leaf.body and type(leaf.statement) is not Let:
                roles.add(_produces(leaf))
                # The pass does not see what a tile operation inside an inner loop writes.
                if leaf is node or type(leaf.statement) not in TILE_OPERATIONS:
                    writes |= _shared(leaf.writes)
        is_load = bool(writes) and node.reads_scope(GLOBAL)
        if True in roles and (is_load or False not in roles):
            produced |= writes
        else:
            consumed |= reads
        for buffer in reads:
            if first_is_load.get(buffer):
                handed_over.add(buffer)
        for buffer in writes:
            first_is_load.setdefault(buffer, is_load)
    return [buffer for buffer in handed_over | (produced & consumed) if not buffer.base]
