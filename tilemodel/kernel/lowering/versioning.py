"""The versions that warp specialisation gives to buffers (src/cuda/transform/multi_version_buffer_rewriter.cc).

The pass runs over every pipelined loop of the kernel, though only the first is then split.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from tilemodel.kernel.buffers import BARRIER, GLOBAL, Buffer
from tilemodel.kernel.ir import If, Let, Loop, Store, While
from tilemodel.kernel.lowering.state import Lowering
from tilemodel.kernel.lowering.tree import TILE_OPERATIONS, Node, descend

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
            lines |= {region.buffer: node.line for region in (*node.reads, *node.writes) if region.buffer in waiting}
    return lines


def _visit(nodes: Sequence[Node], versions: Versions, state: Lowering, *, is_pipelined: bool) -> None:
    for node in nodes:
        statement = node.statement
        starts_pipeline = type(statement) is Loop and statement.stages > 0
        if type(statement) is Loop and starts_pipeline:
            barriers = [buffer for buffer in state.kernel.buffers if buffer.scope == BARRIER]
            for buffer in barriers + (_handed_over(node.body) if statement.stages > 1 else []):
                versions.setdefault(buffer, (statement.stages, statement))
        elif type(statement) is While and is_pipelined:
            message = "Warp specialisation cannot classify a while loop inside a pipelined loop."
            state.refuse("specialization-crash", message, f"Use a T.serial loop, {_UNSPECIALIZED}.", node.line)
        elif versions and not is_pipelined:
            _check_escape(node, versions, state)
        if node.below:
            _visit((*node.body, *node.orelse), versions, state, is_pipelined=is_pipelined or starts_pipeline)


def _check_escape(node: Node, versions: Versions, state: Lowering) -> None:
    for region in node.own_reads if node.body else (*node.reads, *node.writes):
        if region.buffer in versions:
            name = region.buffer.name
            message = f"{name} has one version for each stage of a warp-specialized loop, and is used after that loop."
            state.refuse("versions-escape", message, f"Use another buffer here, {_UNSPECIALIZED}.", node.line)
            return


def _through_conditions(nodes: Sequence[Node]) -> Iterator[Node]:
    for node in nodes:
        if type(node.statement) is If:
            yield from _through_conditions((*node.body, *node.orelse))
        else:
            yield node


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
    for node in _through_conditions(body):
        if not node.tiles:
            continue
        reads = {region.buffer for region in node.reads if region.buffer.is_shared}
        leaves = [inner for inner in descend((node,)) if not inner.body and type(inner.statement) is not Let]
        # The pass does not see what a tile operation inside an inner loop writes.
        seen = [leaf for leaf in leaves if leaf is node or type(leaf.statement) not in TILE_OPERATIONS]
        writes = {region.buffer for leaf in seen for region in leaf.writes if region.buffer.is_shared}
        is_load = bool(writes) and node.reads_scope(GLOBAL)
        roles = {_produces(leaf) for leaf in leaves}
        if roles == {True} or (True in roles and is_load):
            produced |= writes
        else:
            consumed |= reads
        handed_over |= {buffer for buffer in reads if first_is_load.get(buffer)}
        first_is_load = dict.fromkeys(writes, is_load) | first_is_load
    return [buffer for buffer in handed_over | (produced & consumed) if not buffer.base]
