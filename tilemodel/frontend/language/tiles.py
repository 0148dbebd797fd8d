"""Operations on whole tiles: copies, GEMMs, reductions, fills and atomics."""

from __future__ import annotations

from functools import partial
from typing import Any

from tilemodel.core.errors import choose
from tilemodel.frontend.failures import Misuse, Unknown, invoke
from tilemodel.frontend.language.memory import allocate, pointer, tile
from tilemodel.frontend.language.options import options_of, whole
from tilemodel.frontend.operands import check_literal
from tilemodel.frontend.python.attributes import get_item
from tilemodel.frontend.python.classes import Class
from tilemodel.frontend.python.operators import scalar
from tilemodel.frontend.python.values import known
from tilemodel.frontend.tracer import current
from tilemodel.hardware.dtypes import DTYPES
from tilemodel.ir.buffers import FRAGMENT, LOCAL, SHARED, STATIC_SHARED, VARIABLE, Buffer, Load, Region
from tilemodel.ir.errors import Rejected
from tilemodel.ir.expressions import Op
from tilemodel.ir.operations import REDUCTIONS, as_region, check_gemm, paired_regions
from tilemodel.ir.statements import Atomic, Call, Copy, Fill, Gemm, Reduce, Statement, Store
from tilemodel.models.gemm.request import POLICIES

POLICY = Class("GemmWarpPolicy", (Class("int"), Class("Enum")), {name: place for place, name in enumerate(POLICIES)})
_IM2COL_ARGUMENTS = ("nhw_step", "c_step", "kernel", "stride", "dilation", "pad", "eviction_policy")
_REDUCIBLE = frozenset((FRAGMENT, SHARED, STATIC_SHARED))
_GEMM_DTYPES = frozenset(dtype.name for dtype in DTYPES)
_GEMM_ARGUMENTS = ("transpose_A", "transpose_B", "policy", "clear_accum", "mbar")


def region(value: Any) -> Region:
    return as_region(tile(value))


def _extended(value: Any) -> Region:
    """For an operation that has no other side to take its extents from."""
    if type(found := tile(value)) is Load and found.buffer.scope != VARIABLE:
        raise Rejected(f"{found} is one element, and this takes a tile", "Give the whole buffer, or a slice.")
    return as_region(found)


def _copy(kind: str, src: Any, dst: Any, *, annotations: Any = None, **keywords: Any) -> Statement:
    source, destination, options = tile(src), tile(dst), options_of(keywords, annotations)
    if kind == "tma_copy" and type(mask := options.get("cluster_mask", 1)) is int and mask < 1:
        raise Rejected(f"cluster_mask is {mask}", "Set a bit for each block that gets the tile, or leave it out.")
    if options.get("disable_tma") is False:
        del options["disable_tma"]
    if type(source) is Load and type(destination) is Load and not options:
        return Store(destination.buffer, destination.indices, source)
    return Copy(*paired_regions(source, destination), kind, options)


def unpaired_copy(kind: str, src: Any, dst: Any, annotations: Any = None, **keywords: Any) -> Copy:
    return Copy(region(src), region(dst), kind, options_of(keywords, annotations))


def _im2col(img: Any, col: Any, *args: Any, **keywords: Any) -> Copy:
    named = partial(unpaired_copy, "im2col", img, col, **dict(zip(_IM2COL_ARGUMENTS, args, strict=False)))
    if twice := keywords.keys() & named.keywords:
        raise Misuse(TypeError(f"T.im2col got multiple values for argument {min(twice)}"))
    return invoke(named, (), keywords)  # type: ignore[no-any-return]


def _policy(value: Any) -> str:
    if isinstance(value, int) and 0 <= value < len(POLICIES):
        return POLICIES[value]
    if not isinstance(known(value), str):
        raise Unknown(f"a warp policy is one of {', '.join(POLICIES)}")
    return choose("policy", str(value), POLICIES)


def _gemm(kind: str, positional: tuple[str, ...], /, *args: Any, annotations: Any = None, **keywords: Any) -> Gemm:
    if len(args) > len(positional):
        raise Rejected(f"T.{kind} takes at most {len(positional)} positional arguments")
    given = dict(zip(positional, args, strict=False)) | keywords
    a, b, c = (region(invoke(given.pop, [name])) for name in ("A_sparse" if "A_sparse" in given else "A", "B", "C"))
    if odd := {side.buffer.dtype for side in (a, b, c)} - _GEMM_DTYPES:
        raise Unknown(f"T.{kind} on {min(odd)} is not modelled")
    transposed = bool(given.pop("transpose_A", False)), bool(given.pop("transpose_B", False))
    policy, clear = _policy(given.pop("policy", 0)), scalar(given.pop("clear_accum", False))
    given = {key.removesuffix("_tmem"): value for key, value in given.items() if value is not False}
    return check_gemm(Gemm(a, b, c, *transposed, policy, clear, kind, options_of(given, annotations)))


def _staged(tile: Region, scope: str, suffix: str) -> Region:
    buffer = allocate(tile.extents, tile.buffer.dtype, scope)
    buffer.name, buffer.options = tile.buffer.name + suffix, {"stages": tile.buffer}
    return buffer.whole


def _batch(batch: Any) -> int | None:
    if whole(batch) < 1:
        raise Rejected(f"batch must be at least 1, not {batch}")
    return int(batch) if batch > 1 else None


def _reduce(
    kind: str,
    buffer: Any,
    out: Any,
    dim: Any = -1,
    clear: Any = True,
    batch: Any = 1,
    *,
    direct: bool = False,
    **more: Any,
) -> None:
    """Only fragments are reduced, so a side in shared memory is staged through one."""
    source, destination, tracer = _extended(buffer), _extended(out), current()
    shape, axis, clear = source.extents, whole(dim) + len(source.extents) * (dim < 0), bool(clear)
    if not 0 <= axis < len(shape):
        raise Rejected(f"{source.buffer.name} has no axis {dim} to reduce")
    if destination.extents not in ((*shape[:axis], *shape[axis + 1 :]), (*shape[:axis], 1, *shape[axis + 1 :])):
        raise Rejected(f"reducing axis {axis} of shape {shape} does not give shape {destination.extents}")
    annotations = more.pop("annotations", None)
    options = options_of({"batch": _batch(batch), **more}, annotations)
    if direct or (source.buffer.scope == LOCAL and destination.buffer.scope in (LOCAL, VARIABLE)):
        return tracer.emit(Reduce(source, destination, kind, axis, clear, options))
    if not _REDUCIBLE.issuperset((source.buffer.scope, destination.buffer.scope)):
        raise Rejected(f"cannot reduce from {source.buffer.scope} to {destination.buffer.scope} memory")
    read = _staged(source, FRAGMENT, "_frag") if source.buffer.is_shared else source
    written = _staged(destination, FRAGMENT, "_frag") if destination.buffer.is_shared else destination
    if written is not destination and not clear:
        tracer.emit(Copy(destination, written))
    if read is not source:
        tracer.emit(Copy(source, read))
    tracer.emit(Reduce(read, written, kind, axis, clear, options))
    return None if written is destination else tracer.emit(Copy(written, destination))


def reductions(**fixed: Any) -> dict[str, Any]:
    named: dict[str, Any] = {f"reduce_{kind}": partial(_reduce, kind, **fixed) for kind in REDUCTIONS}

    def by_name(buffer: Any, out: Any, reduce_type: str, *args: Any, **keywords: Any) -> None:
        invoke(get_item(named, f"reduce_{known(reduce_type)}"), (buffer, out, *args), keywords)

    return {"reduce": by_name, **named}


def _scan(kind: str, src: Any, dst: Any = None, dim: Any = 0, reverse: Any = False, annotations: Any = None) -> Any:
    """Only shared memory is scanned, so a fragment is staged through it."""
    source, options = _extended(src), options_of({"reverse": bool(reverse)}, annotations)
    destination = source if dst is None else region(dst)
    if not -len(source.extents) <= whole(dim) < len(source.extents) or source.extents != destination.extents:
        raise Rejected(f"T.{kind} cannot scan axis {dim} of shape {source.extents} into {destination.extents}")
    axis = dim % len(source.extents)
    if source.buffer.scope != FRAGMENT:
        return Reduce(source, destination, kind, axis, True, options)
    staged = _staged(source, SHARED, "")
    staged.buffer.name = "scan_smem"
    for statement in (
        Copy(source, staged),
        Reduce(staged, staged, kind, axis, True, options),
        Copy(staged, destination),
    ):
        current().emit(statement)
    return None


def _atomic(kind: str, dst: Any, value: Any, memory_order: Any = None, return_prev: Any = False, **more: Any) -> Any:
    destination, annotations = tile(dst), more.pop("annotations", None)
    options = options_of({"memory_order": memory_order, **{key: 1 for key in more if more[key]}}, annotations)
    is_tile = isinstance(value, Region) or (isinstance(value, Buffer) and value.scope != VARIABLE)
    if any(type(side) is Buffer and not side.shape for side in (destination, value)):
        raise Unknown(f"T.atomic_{kind} on a buffer with no axes is not modelled")
    if return_prev and (is_tile or not isinstance(destination, Load)):
        raise Rejected(f"T.atomic_{kind} returns the previous value of one element, not of a tile")
    if is_tile:
        return Atomic(*paired_regions(value, destination), kind, options)
    if not isinstance(destination, Load):
        return Atomic(scalar(value), as_region(destination), kind, options)
    args = (pointer(destination), scalar(value))
    return Op(f"atomic_{kind}", args, destination.dtype) if return_prev else Call(f"atomic_{kind}", args, options)


def _fill(buffer: Any, value: Any, annotations: Any = None) -> Fill:
    destination = region(buffer)
    if isinstance(value, int | float) and "float" in destination.buffer.dtype:
        check_literal(value, destination.buffer.dtype)
    return Fill(destination, scalar(value))


def _finalize_reducer(reducer: Any, dst: Any = None, batch: Any = 1, annotations: Any = None) -> Call:
    args = (pointer(reducer),) if dst is None else (pointer(reducer), pointer(dst, "w"))
    return Call("finalize_reducer", args, options_of({"batch": _batch(batch)}, annotations))


_DENSE = ("A", "B", "C", *_GEMM_ARGUMENTS)
_SCALED = ("A", "B", "C", "SFA", "SFB", *_GEMM_ARGUMENTS)
_SPARSE = ("A", "E", "B", "C", "transpose_A", "transpose_E", "transpose_B", "policy", "clear_accum", "wg_wait")
_GEMMS = {
    **dict.fromkeys(("gemm", "wgmma_gemm", "tcgen05_gemm"), _DENSE),
    **dict.fromkeys(("gemm_blockscaled", "mma_gemm_blockscaled"), _SCALED),
    "tcgen05_gemm_blockscaled": (*_SCALED[:7], "clear_accum", "wg_wait", "mbar"),
    **dict.fromkeys(("gemm_sp", "wgmma_gemm_sp", "tcgen05_gemm_sp"), _SPARSE),
}

NAMES: dict[str, Any] = {
    **{kind: partial(_copy, kind) for kind in ("copy", "async_copy", "tma_copy", "copy_cluster")},
    "transpose": lambda src, dst, **more: unpaired_copy("transpose", _extended(src), _extended(dst), **more),
    "im2col": _im2col,
    "c2d_im2col": _im2col,
    **{kind: partial(_gemm, kind, positional) for kind, positional in _GEMMS.items()},
    "GemmWarpPolicy": POLICY,
    **reductions(),
    "cumsum": partial(_scan, "cumsum"),
    "cummax": partial(_scan, "cummax"),
    "fill": _fill,
    "clear": lambda buffer, annotations=None: Fill(region(buffer)),
    **{f"atomic_{kind}": partial(_atomic, kind) for kind in ("add", "max", "min")},
    "finalize_reducer": _finalize_reducer,
}
