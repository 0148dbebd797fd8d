"""What the compiler refuses in a single tile operation, once layouts and instructions are chosen."""

from collections.abc import Iterator
from math import gcd
from operator import mod

from tilemodel.backends.cuda.accesses import is_bulk_clear, is_whole_loop, requests_of
from tilemodel.backends.cuda.arguments import SCANS
from tilemodel.backends.cuda.decisions import Diagnostic, not_modelled, refusal
from tilemodel.backends.cuda.inject_pipeline import SAME_STAGES
from tilemodel.backends.cuda.loop_vectorize import copy_as_loop, least_padded_width, looped_side, vector_width
from tilemodel.backends.cuda.lowered import LoweredKernel
from tilemodel.backends.cuda.unfollowed import check_unfollowed
from tilemodel.core.sizes import round_up
from tilemodel.hardware.targets import VECTOR_BYTES
from tilemodel.ir.analysis import all_constant, bounds, known_divisor
from tilemodel.ir.buffers import FRAGMENT, GLOBAL, IN_REGISTERS, SHARED, STATIC_SHARED, Load, product
from tilemodel.ir.expressions import Affine, Op
from tilemodel.ir.index_map import element_count
from tilemodel.ir.layout import Layout, gives_each_a_place
from tilemodel.ir.statements import Atomic, Copy, Fill, Parallel, Reduce, walk
from tilemodel.ir.tree import buffers_in, flattened
from tilemodel.models.copy.tma import UNPACKED_FP4
from tilemodel.models.gemm.refusals import FULL_DEPTH
from tilemodel.models.gemm.rules import full_mma_k


def check_tile_ops(lowered: LoweredKernel) -> Iterator[Diagnostic]:
    for check in _CHECKS:
        yield from check(lowered)


def _check_special_copies(lowered: LoweredKernel) -> Iterator[Diagnostic]:
    for copy in lowered.every(Copy):
        if lowered.instruction(copy) == "unknown":
            yield not_modelled(f"T.{copy.kind}", copy.line)
        elif lowered.is_tma_im2col(copy):
            channels, width = copy.source.buffer.shape[-1], copy.destination.extents[-1]
            if isinstance(width, int) and known_divisor(channels) % width:
                message = f"TMA gathers whole groups of channels, and {width} does not divide {channels}."
                fix = "Make the tile's width divide the number of channels."
                yield refusal("copy-refused", message, fix, copy.line)
        elif copy.destination.buffer.dtype == UNPACKED_FP4 and lowered.instruction(copy) == "Normal":
            if copy.source.buffer.scope == GLOBAL and copy.source.buffer.bits == 4:
                message = "Only TMA can spread packed 4-bit floats over a byte each."
                yield refusal("copy-refused", message, "Use T.tma_copy.", copy.line)
        elif copy.kind == "transpose":
            sides = copy.source.buffer, copy.destination.buffer
            names = [
                tile.name for tile in sides if lowered.versions.get(tile, 1) > 1 or tile in lowered.version_mismatches
            ]
            if len(names) == 1 and any(copy in walk(loop.body) for loop in lowered.loops):
                message = f"Pipelining gives {names[0]} an axis for its versions, which T.transpose does not expect."
                yield refusal("copy-refused", message, "Transpose in a T.Parallel loop, or use one stage.", copy.line)
            elif all(tile.scope == FRAGMENT for tile in sides):
                yield not_modelled("T.transpose from one fragment to another", copy.line)


def _check_tensor_memory_copies(lowered: LoweredKernel) -> Iterator[Diagnostic]:
    """A GEMM lays tensor memory out, and the copy its fragment (src/cuda/op/copy.cc, InferTMemLayout)."""
    for copy, transfer in lowered.transfers.items():
        if type(copy) is not Copy or not transfer.instruction.startswith("TMem"):
            continue
        held, stored = (copy.source, copy.destination)[:: 1 if transfer.instruction == "TMemStore" else -1]
        laid_out = [*lowered.kernel.layouts, *(side.buffer for gemm in lowered.gemms for side in (gemm.a, gemm.c))]
        if all(buffer.storage is not stored.buffer.storage for buffer in laid_out):
            message = f"No GEMM uses {stored.buffer.name}, so it has no layout in tensor memory."
            yield refusal("copy-refused", message, "Keep it in shared memory.", copy.line)
        elif not all_constant(held.extents + held.buffer.shape) or any(map(mod, held.buffer.shape, held.extents)):
            message = f"A fragment is cut into equal parts for tensor memory, and {held} is not one."
            yield refusal("copy-refused", message, "Give the part a fragment of its own.", copy.line)


def _check_loop_layouts(lowered: LoweredKernel) -> Iterator[Diagnostic]:
    for loop in lowered.threads:
        if not isinstance(loop, Parallel | Copy) or not isinstance(layout := loop.options.get("loop_layout"), Layout):
            continue
        decision = lowered.transfers[loop].decision if loop in lowered.transfers else None
        extents = flattened(loop).extents if isinstance(loop, Parallel) else looped_side(loop).extents
        if decision and decision.selected not in (None, "Normal", "CPAsync"):
            message = f"This copy is selected for {decision.selected}, which has no loop to lay out."
            yield refusal("operation-argument", message, "Leave loop_layout out, or write a T.Parallel.", loop.line)
        elif not gives_each_a_place(layout, element_count(extents)):
            message = "loop_layout does not give each iteration a thread, and a turn of its own there."
            yield refusal("operation-argument", message, "Make it a T.Fragment of the loop's shape.", loop.line)


def _check_dtypes(lowered: LoweredKernel) -> Iterator[Diagnostic]:
    kernel = lowered.kernel
    for buffer in (buffer for buffer in (*kernel.tensors, *kernel.buffers) if buffer.dtype.endswith("fnuz")):
        if any(buffer in side for side in buffers_in(kernel.body)):
            message = f"{buffer.name} holds {buffer.dtype}, which is AMD's, and CUDA has no type for it."
            yield refusal("unsupported-dtype", message, "Use float8_e4m3fn or float8_e5m2.", buffer.line)
            return


def _check_scans(lowered: LoweredKernel) -> Iterator[Diagnostic]:
    for scan in (scan for scan in lowered.every(Reduce) if scan.kind in SCANS):
        tile = scan.source.buffer
        if len(tile.shape) > 2:
            message = f"T.{scan.kind} takes a buffer of one or two axes, and {tile.name} has {len(tile.shape)}."
            yield refusal("scan-refused", message, "Copy the part to scan into a buffer of its own.", scan.line)
        elif len(tile.shape) == 2 and lowered.versions.get(tile, 1) > 1:
            message = f"Pipelining gives {tile.name} a third axis for its versions, and T.{scan.kind} takes two."
            yield refusal("scan-refused", message, "Copy it to a fragment and scan that, or use one stage.", scan.line)


def _check_widths(lowered: LoweredKernel) -> Iterator[Diagnostic]:
    """The hint is read only when a loop's layout has to be planned (src/op/parallel.cc:1035)."""
    for loop in lowered.threads:
        width = loop.options.get("coalesced_width") if isinstance(loop, Parallel | Copy) else None
        if not isinstance(width, int) or loop in lowered.fragments.forced or lowered.instruction(loop) != "Normal":
            continue
        if type(loop) is Parallel and not (lowered.version.converts_coalesced_width or "is_typed" in loop.options):
            message = "T.Parallel hands coalesced_width to layout inference as a plain int, which crashes it."
            yield refusal("operation-argument", message, f"Write T.int32({width}), or use TileLang 0.1.16.", loop.line)
        elif width < 1:
            yield refusal("operation-argument", f"coalesced_width is {width}.", "Make it positive.", loop.line)


def _check_versions(lowered: LoweredKernel) -> Iterator[Diagnostic]:
    """A layout spreads to every shape under which its buffer is used, and those must hold as many elements."""
    for buffer, line in lowered.version_mismatches.items():
        if buffer in lowered.tiles or buffer in lowered.alignment_bytes:
            message = (
                f"Pipelining gives {buffer.name} {lowered.versions[buffer]} versions, but this line uses it with "
                "another number, which crashes layout inference."
            )
            yield refusal("versions-mismatch", message, SAME_STAGES, line)


def _check_extents(lowered: LoweredKernel) -> Iterator[Diagnostic]:
    """A copy by the threads loops over the side that is nearer to them (src/op/copy.cc, MakeIterVars)."""
    for copy in lowered.every(Copy):
        if copy.source.extents == copy.destination.extents or copy.kind not in ("copy", "async_copy"):
            continue
        if lowered.instruction(copy) not in ("Normal", "CPAsync"):
            continue
        read = [side for side in copy.source.extents if side != 1]
        written = [side for side in copy.destination.extents if side != 1]
        if read == written:
            continue
        is_cut = looped_side(copy) is copy.destination and any(
            bounds(taken - given)[1] < 0 for given, taken in zip(read, written, strict=False)
        )
        if is_cut or len(read) != len(written):
            message = f"{copy.source} does not fit {copy.destination}."
            yield refusal("copy-extents", message, "Give both sides of the copy the same extents.", copy.line)


def _check_ranges(lowered: LoweredKernel) -> Iterator[Diagnostic]:
    """Whatever is dealt to the threads gets a layout, which needs the range of each extent."""
    for loop in lowered.threads:
        extents = loop.extents if type(loop) is Parallel else ()
        if type(loop) is Copy and {*map(type, loop.source.extents + loop.destination.extents)} != {int}:
            extents = looped_side(loop).extents if lowered.instruction(loop) == "Normal" else ()
        elif (type(loop) is Fill or type(loop) is Atomic) and loop.destination.buffer.scope not in IN_REGISTERS:
            extents = loop.destination.extents
        if extents and any(map(_has_no_range, extents)):
            message = "The compiler finds no range for an extent with a bit operation, a T.if_then_else or a float."
            fix = "Write `>>`, `<<` and `&` as `//`, `*` and `%`, or loop to the largest extent and test the index."
            yield refusal("loop-refused", message, fix, loop.line)


def _has_no_range(value: object) -> bool:
    """TVM's sets of integers follow arithmetic, and take a call or a loaded float to be anything (int_set.cc)."""
    if type(value) is Affine:
        return any(map(_has_no_range, value.terms))
    if type(value) is not Op or value.name == "floormod":
        return type(value) is Load and "float" in value.dtype
    is_call = value.name.startswith(("bitwise", "shift", "if_then_else"))
    return is_call or (all if value.name == "min" else any)(map(_has_no_range, value.args[value.name == "Select" :]))


def _check_fills(lowered: LoweredKernel) -> Iterator[Diagnostic]:
    """Unlike a copy, a fill of memory gets no guard for a last round with idle threads (backend/common/op/fill.h)."""
    for fill in lowered.every(Fill):
        if fill.destination.buffer.scope not in (SHARED, STATIC_SHARED, GLOBAL):
            continue
        elements, threads = product(fill.destination.extents), lowered.threads[fill]
        if not isinstance(elements, int) or elements % len(threads) == 0 or is_bulk_clear(fill, lowered):
            continue
        loop = copy_as_loop(Copy(fill.destination, fill.destination), guarded=False)
        widest = vector_width(loop, lowered.target, allow_256_bits=not lowered.config("tl.disable_vectorize_256"))
        if elements > least_padded_width(widest, elements, len(threads)) * len(threads):
            name, who = fill.destination.buffer.name, " (the producer's too)" * (len(threads) > lowered.kernel.threads)
            message = f"The {elements:,} elements of {name} do not divide among the {len(threads)} threads{who}."
            yield refusal(
                "uneven-fill", message, "Write the fill as a T.Parallel loop, which may be uneven.", fill.line
            )


def _check_widest_vectors(lowered: LoweredKernel) -> Iterator[Diagnostic]:
    """Code generation has no type for sixteen 16-bit integers, and cannot take eight tfloat32s apart."""
    dtypes = {tensor.dtype for tensor in lowered.kernel.tensors} & {"int16", "uint16", "tfloat32"}
    for loop in lowered.threads if dtypes and lowered.target.has_256_bit_vectors else ():
        requests = requests_of(loop, lowered) if is_whole_loop(loop) or type(loop) in (Copy, Fill) else ()
        widest = (request for request in requests if request.vector_bytes > VECTOR_BYTES)
        for dtype in dtypes & {request.element.buffer.dtype for request in widest}:
            if dtype != "tfloat32":
                message = f"Each thread moves 32 bytes of {dtype} at once, for which code generation has no type."
                yield refusal("unsupported-dtype", message, "Set the pass config tl.disable_vectorize_256.", loop.line)
            elif type(loop) is not Copy or loop.source.buffer.dtype != loop.destination.buffer.dtype:
                yield not_modelled("Arithmetic on a 256-bit vector of tfloat32", loop.line)


def _check_packing(lowered: LoweredKernel) -> Iterator[Diagnostic]:
    """Elements narrower than a byte must fill whole bytes of a tensor's rows, and whole registers of an mma."""
    for tensor in (tensor for tensor in lowered.kernel.tensors if tensor.bits % 8 and not tensor.base):
        step, lengths = 8 // gcd(8, tensor.bits), (*tensor.shape[-1:], *tensor.element_strides[:-1])
        if length := next((length for length in lengths if isinstance(length, int) and length % step), 0):
            message = f"A row of {length:,} {tensor.dtype} elements ends inside a byte"
            fix = f"Pad the rows to {round_up(length, step):,} elements."
            yield refusal("tensor-refused", f"{message}, so {tensor.name} cannot be an argument.", fix, tensor.line)
    loaded = {copy.destination.buffer for copy in lowered.every(Copy)}
    for gemm, plan in lowered.gemms.items():
        is_packed = plan.request.a_scope == "fragment" and gemm.a.buffer.bits == 4 and gemm.a.buffer in loaded
        if is_packed and plan.instruction == "mma" and not FULL_DEPTH.holds(plan.request):
            message = "The GEMM lays its 4-bit fragment out for a deeper tile, and no loop can fill it."
            yield refusal("gemm-refused", message, f"Make the tile {full_mma_k(plan.request)} wide.", gemm.line)


_CHECKS = (
    _check_special_copies,
    _check_tensor_memory_copies,
    _check_loop_layouts,
    _check_dtypes,
    _check_scans,
    _check_widths,
    _check_versions,
    _check_extents,
    _check_ranges,
    _check_fills,
    _check_widest_vectors,
    _check_packing,
    check_unfollowed,
)
