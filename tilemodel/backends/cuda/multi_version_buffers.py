"""The versions that warp specialisation gives to buffers (src/cuda/transform/multi_version_buffer_rewriter.cc).

The pass runs over every pipelined loop of the kernel, though only the first is then split.
"""

from collections.abc import Iterator, Mapping, Sequence

from tilemodel.backends.cuda.decisions import Diagnostic, refusal
from tilemodel.backends.cuda.lowered import LoweredKernel
from tilemodel.ir.buffers import BARRIER, GLOBAL, Buffer, Region
from tilemodel.ir.statements import If, Let, Loop, Store, While
from tilemodel.ir.tree import TILE_OPERATIONS, Node, buffers_of, descend

_UNSPECIALIZED = "or set tl.disable_warp_specialized in pass_configs"

Versions = Mapping[Buffer, Loop]  # each buffer gets one version for each stage of its loop


def version_buffers(lowered: LoweredKernel) -> LoweredKernel:
    barriers = [buffer for buffer in lowered.kernel.buffers if buffer.scope == BARRIER]
    versions: dict[Buffer, Loop] = {}
    pipelined: set[Node] = set()
    found: list[Diagnostic] = []
    for node in descend(lowered.body):
        if type(loop := node.statement) is Loop and loop.stages > 0:
            pipelined.update(node.below)
            for buffer in barriers + (_handed_over(node.body) if loop.stages > 1 else []):
                versions.setdefault(buffer, loop)
        elif node not in pipelined:
            found += _check_escape(node, versions)
        elif type(loop) is While:
            message = "Warp specialisation cannot classify a while loop inside a pipelined loop."
            found.append(refusal("specialization-crash", message, f"Use a T.serial loop, {_UNSPECIALIZED}.", node.line))
    counts = {buffer: loop.stages for buffer, loop in versions.items()}
    mismatches = _unversioned_uses(lowered.body, versions)
    return lowered._replace(versions=counts, version_mismatches=mismatches).with_diagnostics(found)


def _unversioned_uses(nodes: Sequence[Node], versions: Versions) -> dict[Buffer, int]:
    """The line of a use that is left without versions: through a view, or before the loop that gives them."""
    lines: dict[Buffer, int] = {}
    waiting = versions
    for node in descend(nodes):
        if type(node.statement) is Loop:
            waiting = {buffer: loop for buffer, loop in waiting.items() if loop is not node.statement}
        elif node.tiles and not node.body:
            used = buffers_of(node.reads + node.writes)
            lines |= {buffer.storage: node.line for buffer in used if buffer in waiting or buffer.base in versions}
    return lines


def _check_escape(node: Node, versions: Versions) -> Iterator[Diagnostic]:
    for region in node.own_reads if node.body else (*node.reads, *node.writes):
        if region.buffer in versions:
            name = region.buffer.name
            message = f"{name} has one version for each stage of a warp-specialized loop, and is used after that loop."
            yield refusal("versions-escape", message, f"Use another buffer here, {_UNSPECIALIZED}.", node.line)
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
