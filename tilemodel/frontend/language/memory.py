"""Tensors, allocations and views."""

from __future__ import annotations

import re
from functools import partial
from typing import Any

from tilemodel.core.sizes import MAX_SIZE, packed_strides
from tilemodel.frontend.failures import Unknown, invoke
from tilemodel.frontend.language.dtypes import DataType, dtype_name
from tilemodel.frontend.operands import check_literal
from tilemodel.frontend.python.attributes import ATTRIBUTES, index, method
from tilemodel.frontend.python.operators import scalar
from tilemodel.frontend.python.values import items, kind_of, known
from tilemodel.frontend.run import RUN, as_key, checked
from tilemodel.frontend.tracer import TRACER, current
from tilemodel.ir import buffers
from tilemodel.ir.analysis import bounds
from tilemodel.ir.buffers import GLOBAL, Buffer, Load, Pointer, Region, element_bits, product
from tilemodel.ir.errors import Rejected
from tilemodel.ir.expressions import Expr, Index, Var
from tilemodel.ir.operations import as_region
from tilemodel.ir.statements import Store

_MAX_AXES = 16


def tile(value: Any) -> Buffer | Region | Load:
    """Return the memory that `value` names. As in TileLang, a name for an element stands for that element."""
    if isinstance(value, (Buffer, Region, Load)):
        return value
    if type(value) is Var and type(value.value) is Load:
        return value.value
    raise Unknown(f"{kind_of(known(value))} is used as a buffer")


def pointer(value: Any, mode: str = "rw") -> Pointer:
    return value if type(value) is Pointer else Pointer(as_region(tile(value)), mode)


def sizes(shape: Any) -> tuple[Index, ...]:
    extents = shape if isinstance(shape, (tuple, list)) else (shape,)
    if len(extents) > _MAX_AXES:
        raise Unknown(f"a shape with more than {_MAX_AXES} axes is not modelled")
    return tuple(map(index, extents))


def _text(value: Any) -> str:
    if not isinstance(value, str):
        raise Unknown(f"{kind_of(known(value))} is used where a string is needed")
    return str(value)


class _PointerType:
    def __call__(self, *args: Any, **kwargs: Any) -> Var:
        return self.as_parameter("")

    def as_parameter(self, name: str) -> Var:
        return Var(name, "runtime", dtype="handle")


POINTER = _PointerType()


class TensorType:
    """`T.Tensor`, which is called or subscripted to give a shape and a dtype."""

    def __init__(self, *, strided: bool = False, scope: str = GLOBAL) -> None:
        self.strided = strided
        self.scope = scope

    def __call__(self, shape: Any, *args: Any, **kwargs: Any) -> Buffer:
        given = dict(zip(("strides", "dtype") if self.strided else ("dtype", "data"), args, strict=False)) | kwargs
        tracer = TRACER.get()
        if tracer and isinstance(shape, (tuple, list)):
            shape = [tracer.stand_in(extent) for extent in shape[: _MAX_AXES + 1]]
        extents, dtype = sizes(shape), given.get("dtype", "float32")
        dtype, scope = "int64" if dtype is POINTER else dtype_name(dtype), _text(given.get("scope") or self.scope)
        strides = None if given.get("strides") is None else sizes(given["strides"])
        if strides is not None and len(strides) != len(extents):
            raise Rejected("a tensor needs as many strides as axes")
        if strides is not None and strides == packed_strides(extents):
            strides = None
        if type(data := given.get("data")) is Pointer:
            return Buffer("", extents, dtype, data.buffer.scope, 0, strides, data.buffer.storage)
        return Buffer("", extents, dtype, scope, 0, strides)

    def subscript(self, key: Any) -> Buffer:
        has_dtype = isinstance(key, tuple) and any(isinstance(part, (tuple, list, str)) for part in key)
        return self(*key) if has_dtype else self(key)

    as_parameter = POINTER.as_parameter  # with no shape, it is only an address


def allocate(shape: Any, dtype: Any, scope: Any, options: dict[str, Any] | None = None) -> Buffer:
    tracer = current()
    buffer = Buffer("buffer", sizes(shape), dtype_name(dtype), _text(scope), tracer.run.line, options=options)
    for extent in buffer.shape:
        if type(extent) is int and not 0 <= extent <= MAX_SIZE and scope != GLOBAL:
            raise Unknown(f"a buffer with a side of {extent if abs(extent) < 2**64 else 'that size'} is not modelled")
    tracer.count()
    (tracer.tensors if scope == GLOBAL else tracer.kernel().buffers).append(buffer)  # type: ignore[attr-defined]
    return buffer


def allocator(default_scope: str) -> Any:
    return lambda shape, dtype="float32", scope=default_scope, **_: allocate(shape, dtype, scope)


def _alloc_shared(shape: Any, dtype: Any, scope: str = buffers.SHARED) -> Buffer:
    return allocate(shape, dtype, buffers.STATIC_SHARED if dtype == "bool" else scope)


def _alloc_buffer(shape: Any, dtype: Any = "float32", scope: Any = GLOBAL, **_: Any) -> Buffer:
    """It is declared where it stands, so in a loop it is one more statement to schedule."""
    tracer = current()
    if tracer.launch and (scope == GLOBAL or tracer.body is not tracer.launch.body):
        raise Unknown("T.alloc_buffer in a launch is not modelled in global memory, or inside a loop or an `if`")
    return allocate(shape, dtype, scope)


def _alloc_var(dtype: Any, *args: Any, scope: str = buffers.VARIABLE, init: Any = None) -> Buffer:
    if len(args) == 1 and isinstance(args[0], str) and init is None:
        scope = args[0]
    elif args:
        if init is not None or [isinstance(argument, str) for argument in args] not in ([False], [False, True]):
            raise Rejected("T.alloc_var takes a dtype, one first value and a scope", "Give init= and scope= by name.")
        init, scope = (*args, scope)[:2]
    buffer = allocate(1, "int64" if dtype is POINTER else dtype, scope)
    if isinstance(init, int | float):
        check_literal(init, buffer.dtype)
    if init is not None:
        current().emit(Store(buffer, (0,), scalar(init)))
    return buffer


def _alloc_barrier(scope: str, arrive_count: Any) -> Buffer:
    counts = tuple(invoke(int, [n]) for n in ([arrive_count] if isinstance(arrive_count, int) else items(arrive_count)))
    if any(count <= 0 for count in counts):
        raise Rejected("a barrier's arrive count must be positive")
    return allocate(len(counts), "uint64", scope, {"arrive_count": counts})


def _alloc_reducer(shape: Any, dtype: Any, op: str = "sum", replication: str | None = None) -> Buffer:
    scope = buffers.REDUCER if known(replication) is None else buffers.FRAGMENT
    return allocate(shape, dtype, scope, {"op": _text(op), "replication": replication})


def _empty(*shape: Any, dtype: Any = "float32") -> Buffer:
    if shape and isinstance(shape[0], (tuple, list)):
        shape, dtype = tuple(shape[0]), shape[1] if len(shape) > 1 else dtype
    current().empties.append(tensor := _make_tensor(None, shape, dtype))
    return tensor


def _make_tensor(ptr: Any, shape: Any, dtype: Any = "float32", strides: Any = None, **_: Any) -> Buffer:
    tensor = TensorType()(shape, dtype, strides=strides)
    tensor.line = RUN.get().line
    if isinstance(ptr, Expr) and not (type(ptr) is Var and ptr.kind == "runtime"):
        tensor.options = {"is_device_bound": True}
    elif type(ptr) is Var:
        current().matched[ptr] = tensor
    current().count()
    current().tensors.append(tensor)
    return tensor


def _view(src: Any, shape: Any = None, dtype: Any = None, strides: Any = None) -> Buffer:
    view = _reshape(src, shape, dtype, strides)
    axes = zip(src.shape, src.element_strides, packed_strides(src.shape), strict=True)
    if strides is None and any(extent != 1 and stride != packed for extent, stride, packed in axes):
        raise Rejected(f"{src.name} is not contiguous, so a view of it needs strides", "Give T.view strides=.")
    return view


def _reshape(src: Any, shape: Any, dtype: Any = None, strides: Any = None) -> Buffer:
    if type(src) is Region:
        raise Rejected("only a whole buffer can be viewed or reshaped", "Copy the part into a buffer of its own.")
    if type(known(src)) is not Buffer:
        raise Unknown("only a whole buffer can be viewed or reshaped")
    name = src.dtype if dtype is None else dtype_name(dtype)
    extents = src.shape if shape is None else sizes(shape)
    before, after = checked(product(src.shape) * src.bits), checked(product(extents) * element_bits(name))
    if isinstance(before, int) and isinstance(after, int) and before != after:
        raise Rejected(f"a view of {src.name} has {after} bits, but the buffer has {before}")
    if strides is not None and (len(sizes(strides)) != len(extents) or any(bounds(s)[1] < 0 for s in sizes(strides))):
        raise Rejected(f"a view of {src.name} needs one stride for each axis, and none negative")
    return Buffer(src.name, extents, name, src.scope, src.line, strides and sizes(strides), src.storage)


def _split_names(text: Any) -> list[str]:
    return items(re.split(r"\s*,\s*" if "," in _text(text) else r"\s+", text))


def _dynamic(name: str, dtype: Any = "int32") -> Any:
    variables = tuple(Var(part, "runtime", dtype=dtype_name(dtype)) for part in _split_names(name))
    return variables if len(variables) > 1 else variables[0]


def _const(name: str, dtype: Any = "int32") -> Any:
    constant = current().constant
    if constant is None:
        raise Rejected("T.const belongs in a function that @tilelang.jit traces, not in a @T.prim_func")
    values = constant(_split_names(name))
    return tuple(values) if len(values) > 1 else values[0]


def _access_ptr(base: Any, access_type: Any = "r", *extents: Any, offset: Any = 0, **more: Any) -> Pointer:
    mode = {1: "r", 2: "w", 3: "rw"}.get(as_key(access_type)) or _text(access_type)
    if mode not in ("r", "w", "rw"):
        raise Rejected(f'an access is "r", "w" or "rw", not "{mode}"')
    region = pointer(base).region
    if (index(offset) != 0 and len(region.starts) != 1) or (len(extents) > len(region.starts) and "extent" not in more):
        message = "T.access_ptr takes an offset only into one axis, and no more extents than there are axes"
        raise Rejected(message, "Put the offset in the indices.")
    return Pointer(region, mode)


ATTRIBUTES[TensorType] = {"__getitem__": method(TensorType.subscript), "from_ptr": lambda _: _make_tensor}
ATTRIBUTES[Buffer] = {
    "shape": lambda buffer: list(buffer.shape),
    "strides": lambda buffer: list(buffer.element_strides),
    "dtype": lambda buffer: DataType(buffer.dtype),
    "name": lambda buffer: buffer.name,
    "data": pointer,
    "elem_offset": lambda _: 0,
    "scope": method(lambda buffer: buffer.scope),
    "access_ptr": method(lambda buffer, access_mask, *args, **_: _access_ptr(buffer, access_mask)),
}
ATTRIBUTES[Region] = {"buffer": lambda region: region.buffer}
ATTRIBUTES[Load] = {"buffer": lambda load: load.buffer, "indices": lambda load: list(load.indices)}
ATTRIBUTES[Var] = {"name": lambda variable: variable.name}

NAMES: dict[str, Any] = {
    "Tensor": TensorType(),
    "Buffer": TensorType(),
    "StridedTensor": TensorType(strided=True),
    "SharedBuffer": TensorType(scope=buffers.SHARED),
    "FragmentBuffer": TensorType(scope=buffers.FRAGMENT),
    "LocalBuffer": TensorType(scope=buffers.LOCAL),
    "ptr": POINTER,
    "handle": POINTER,
    "alloc_shared": _alloc_shared,
    "alloc_fragment": allocator(buffers.FRAGMENT),
    "alloc_local": allocator(buffers.LOCAL),
    "alloc_tmem": allocator(buffers.TMEM),
    "alloc_global": allocator(GLOBAL),
    "alloc_buffer": _alloc_buffer,
    "alloc_var": _alloc_var,
    "alloc_barrier": partial(_alloc_barrier, buffers.BARRIER),
    "alloc_cluster_barrier": partial(_alloc_barrier, buffers.CLUSTER_BARRIER),
    "alloc_reducer": _alloc_reducer,
    "empty": _empty,
    "make_tensor": _make_tensor,
    "make_tensor_from_addr": _make_tensor,
    "match_buffer": _make_tensor,
    "view": _view,
    "reshape": _reshape,
    "dynamic": _dynamic,
    "symbolic": _dynamic,
    "Var": _dynamic,
    "const": _const,
    "access_ptr": _access_ptr,
    "address_of": lambda obj: pointer(obj),
}
