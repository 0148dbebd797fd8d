"""torch's tensors, as far as a caller takes a kernel's sizes from them: a shape and a dtype, and no data."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, NoReturn

from tilemodel.frontend.failures import Unknown, guarded, invoke
from tilemodel.frontend.language.dtypes import TORCH_TYPES, TorchType, element_bytes
from tilemodel.frontend.python.attributes import ATTRIBUTES, get_item, method
from tilemodel.frontend.python.classes import BuiltinClass, Class, Decorated
from tilemodel.frontend.python.values import Namespace, Opaque, first_opaque, known

UNKNOWN_SIZE = Opaque("a tensor's shape is not known")
_UNKNOWN_DATA = Opaque("a tensor's contents are not modelled")
_MAX_AXES = 16
_CASTS = {
    "half": "float16",
    "bfloat16": "bfloat16",
    "float": "float32",
    "int": "int32",
    "long": "int64",
    "bool": "bool",
}
_SAME_SHAPE = """
cuda cpu contiguous clone detach requires_grad_ normal_ uniform_ zero_ fill_ copy_ abs exp sigmoid softmax clamp clamp_
mul mul_ div div_ add add_ tril triu cumsum
"""


@dataclass(frozen=True, eq=False, repr=False)
class Tensor:
    """The shape, any of its sides and the dtype may each be unknown."""

    # Under `python -OO`, a dataclass prints its plain defaults into a docstring, and these cannot be printed.
    shape: Any = field(default_factory=lambda: UNKNOWN_SIZE)
    dtype: Any = field(default_factory=lambda: _UNKNOWN_DATA)

    def __bool__(self) -> NoReturn:
        _UNKNOWN_DATA.fail()

    def _combined(self, other: Any) -> Tensor:
        if isinstance(other, int | float):
            return self if getattr(self.dtype, "name", "").count("float") else Tensor(self.shape)
        is_alike = isinstance(other, Tensor) and other.shape == self.shape and other.dtype is self.dtype
        return self if is_alike else Tensor()

    __add__ = __radd__ = __sub__ = __rsub__ = __mul__ = __rmul__ = __truediv__ = _combined

    def __eq__(self, other: object) -> Any:
        return _UNKNOWN_DATA

    __ne__ = __lt__ = __le__ = __gt__ = __ge__ = __matmul__ = __eq__
    __hash__ = object.__hash__


def _shape(sides: tuple[Any, ...]) -> Any:
    """From either `(2, 3)` or `((2, 3),)`."""
    if len(sides) == 1 and not isinstance(sides[0], int):
        sides = sides[0]
    if not isinstance(sides, tuple | list) or len(sides) > _MAX_AXES:
        return UNKNOWN_SIZE
    return tuple(side if type(side) is int else UNKNOWN_SIZE for side in sides)


def _count(sides: Any) -> Any:
    return UNKNOWN_SIZE if isinstance(sides, Opaque) or first_opaque(sides) is not None else math.prod(sides)


def _new(*sides: Any, size: Any = None, dtype: Any = None, **_: Any) -> Tensor:
    return Tensor(_shape(sides or (size,)), TORCH_TYPES["float32"] if dtype is None else dtype)


def _random_integers(*args: Any, size: Any = None, dtype: Any = TORCH_TYPES["int64"], **_: Any) -> Tensor:
    return _new(args[-1] if size is None else size, dtype=dtype)


def _like(source: Any, *args: Any, dtype: Any = None, **_: Any) -> Tensor:
    """Also `.to(...)`, whose arguments are devices and dtypes in any order."""
    tensor = source if isinstance(source, Tensor) else Tensor()
    given = (value for value in (dtype, *args) if isinstance(value, TorchType | Opaque))
    return replace(tensor, dtype=next(given, tensor.dtype))


def _view(tensor: Tensor, *sides: Any) -> Tensor:
    if sides and isinstance(sides[0], TorchType):
        return Tensor(dtype=sides[0])
    shape = _shape(sides)
    if isinstance(shape, tuple) and -1 in shape:
        whole, rest = _count(tensor.shape), _count([side for side in shape if side != -1])
        free = UNKNOWN_SIZE if first_opaque((whole, rest)) is not None else whole // rest
        shape = tuple(free if side == -1 else side for side in shape)
    return replace(tensor, shape=shape)


def _stride(tensor: Tensor, dim: Any = None) -> Any:
    """Right because whatever would leave gaps, such as a slice or a transpose, is not followed."""
    strides = tuple(_count(tensor.shape[axis + 1 :]) for axis in range(len(known(tensor.shape))))
    return strides if dim is None else get_item(strides, dim)


def _rank(tensor: Tensor) -> Any:
    return UNKNOWN_SIZE if isinstance(tensor.shape, Opaque) else len(tensor.shape)


def _element_bytes(tensor: Tensor) -> Any:
    if not isinstance(tensor.dtype, TorchType):
        raise Unknown("a tensor's dtype is not known")
    return element_bytes(tensor.dtype.name)


def _apply(function: Class, *args: Any) -> Any:
    """`torch.autograd.Function.apply`. A `forward` has no context if `setup_context` takes it."""
    context = function.instance({})
    return invoke(function.member("forward"), args if "setup_context" in function.attributes else (context, *args))


_METHODS: dict[str, Callable[..., Any]] = {
    **dict.fromkeys(_SAME_SHAPE.split(), lambda tensor, *args, **keywords: tensor),
    **{name: partial(_like, dtype=TORCH_TYPES[dtype]) for name, dtype in _CASTS.items()},
    "to": _like,
    "view": _view,
    "reshape": _view,
    "size": lambda tensor, dim=None: tensor.shape if dim is None else get_item(tensor.shape, dim),
    "stride": _stride,
    "numel": lambda tensor: _count(tensor.shape),
    "dim": _rank,
    "element_size": _element_bytes,
    "__getitem__": lambda tensor, key: Tensor(dtype=tensor.dtype),
}
ATTRIBUTES[Tensor] = {
    **{name: method(guarded(function)) for name, function in _METHODS.items()},
    "shape": lambda tensor: tensor.shape,
    "dtype": lambda tensor: tensor.dtype,
    "ndim": _rank,
    "device": lambda _: "cuda",
    "is_cuda": lambda _: True,
}
NAMES: dict[str, Any] = {
    **dict.fromkeys(("empty", "zeros", "ones", "rand", "randn"), _new),
    **dict.fromkeys(("empty_like", "zeros_like", "ones_like", "rand_like", "randn_like", "full_like"), _like),
    "full": lambda size, *args, dtype=_UNKNOWN_DATA, **_: _new(size, dtype=dtype),
    "randint": guarded(_random_integers),
    "Tensor": BuiltinClass("Tensor", lambda *args: Tensor(), Tensor),
    "autograd": Namespace(
        "torch.autograd", {"Function": Class("Function", (), {"apply": Decorated("classmethod", _apply)})}
    ),
}
