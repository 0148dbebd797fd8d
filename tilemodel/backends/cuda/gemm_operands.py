"""What a GEMM asks of the buffers that its operands are cut from, and of its scale factors."""

from collections.abc import Iterator

from tilemodel.backends.cuda.decisions import Diagnostic, not_modelled, refusal
from tilemodel.backends.cuda.tiles import operand_layout, operands_in_shared
from tilemodel.ir.analysis import known_divisor
from tilemodel.ir.buffers import FRAGMENT, TMEM
from tilemodel.ir.shared_layouts import has_whole_pattern, sides
from tilemodel.ir.statements import Gemm
from tilemodel.models.gemm.atoms import Tcgen05Atom
from tilemodel.models.gemm.plan import GemmPlan

_SLICE = "operand-layout"
_ROW_MAJOR, _CHUNKED = "rowmajor", "blockscaled_chunk_kmajor"
_SCALE_GROUP_ELEMENTS = 16


def check_operands(gemm: Gemm, plan: GemmPlan) -> Iterator[Diagnostic]:
    """For a GEMM that the GEMM model accepts, which knows only its M, N and K."""
    if not (gemm.a.is_whole and gemm.b.is_whole and gemm.c.is_whole):
        yield from _check_tiles(gemm, plan)
        yield from _check_atoms(gemm, plan.atom) if plan.atom else ()
    if plan.selected == "mma" and plan.request.block_scaled:
        yield from (refusal("operation-argument", *fault, gemm.line) for fault in _scale_faults(gemm, plan))


def _check_tiles(gemm: Gemm, plan: GemmPlan) -> Iterator[Diagnostic]:
    """The swizzle is chosen for the slice, and then laid over the whole tile (src/layout/gemm_layouts.cc:509)."""
    for side, is_a, is_k_major in operands_in_shared(gemm, plan):
        tile, layout = side.buffer, operand_layout(side.buffer, plan, is_a, is_k_major)
        (rows, columns), strip = sides(tile), layout.swizzle_bytes * 8 // tile.bits
        is_crosswise = plan.selected == "tcgen05" and not is_k_major
        if not has_whole_pattern(tile, layout) or (is_crosswise and not strip):
            message = f"The swizzle that suits {side} does not tile all {rows}x{columns} elements of {tile.name}."
            yield refusal(_SLICE, message, f"Pad {tile.name} to a whole number of such slices.", gemm.line)
        elif strip and (width := known_divisor(side.extents[-1])) > strip and width % strip:
            message = f"{tile.name} is stored in strips of {strip} columns, and {side} ends inside one."
            yield refusal(_SLICE, message, "Give the slice a tile of its own.", gemm.line)


def _check_atoms(gemm: Gemm, atom: Tcgen05Atom) -> Iterator[Diagnostic]:
    """A slice starts on an atom (tcgen05_macro_generator.py:410), and tensor memory holds whole ones."""
    a, b = (atom.rows_per_block, atom.k), (atom.k, atom.n // atom.blocks)
    operands = (gemm.a, a[:: -1 if gemm.transpose_a else 1]), (gemm.b, b[:: -1 if gemm.transpose_b else 1])
    for side, steps in (*operands, (gemm.c, (atom.rows_per_block, atom.n))):
        message = f"tcgen05 takes {side.buffer.name} in atoms of {steps[0]}x{steps[1]}, which"
        starts = [start for start, step in zip(side.starts[-2:], steps, strict=True) if known_divisor(start) % step]
        if int in map(type, starts):
            yield refusal(_SLICE, f"{message} {side} cuts through.", "Start the slice on an atom.", gemm.line)
        elif starts:
            yield not_modelled(f"Whether the compiler can prove that {side} starts on an atom", gemm.line)
        if side.buffer.scope == TMEM and any(n % step for n, step in zip(sides(side.buffer), steps, strict=True)):
            yield refusal(_SLICE, f"{message} do not fill it.", f"Pad {side.buffer.name} to whole atoms.", gemm.line)


def _scale_faults(gemm: Gemm, plan: GemmPlan) -> Iterator[tuple[str, str]]:
    """Of sm_120's block-scaled mma (tilelang/cuda/op/gemm/gemm_mma_sm120.py, and its macro generator)."""
    options, (m, n, _) = gemm.options, gemm.shape
    order, scales = options.get("sf_layout", _ROW_MAJOR), [options[name].region for name in ("SFA", "SFB")]
    held = [side for side in (gemm.a, *scales) if side.buffer.scope == FRAGMENT]
    if order not in (_ROW_MAJOR, _CHUNKED):
        yield f'sf_layout cannot be "{order}".', f"Use {_ROW_MAJOR} or {_CHUNKED}."
    elif order == _CHUNKED:
        if held or not gemm.transpose_b or m % 32 or n % 32 or n // (plan.warp_partition or (1, 1))[1] % 16:
            needs = "everything in shared memory, transpose_B, M and N in 32s, and each warp's columns in 16s"
            yield f"{_CHUNKED} needs {needs}.", f"Store the scale factors {_ROW_MAJOR}."
    elif any(options.get(f"sf_{side}_granularity_k") != _SCALE_GROUP_ELEMENTS for side in "ab"):
        yield f"This mma has one scale factor for {_SCALE_GROUP_ELEMENTS} elements.", "Make both granularities that."
    for scale, rows in zip(scales, (m, n), strict=True):
        shape, serves_both = scale.buffer.shape, scales[0].buffer is scales[1].buffer
        if len(shape) < 2:
            yield f"{scale.buffer.name} needs an axis for rows and one for K.", f"Give it the shape ({rows}, K // 64)."
        elif scale in held and (not scale.is_whole or shape[:-1] != (rows,) or serves_both):
            message = f"Scale factors in registers are a whole fragment of {rows} rows, for A or for B alone."
            yield message, f"Keep {scale.buffer.name} in shared memory."
