"""Attributes and subscripts. These tables are all that the user's code can get from a real object."""

from __future__ import annotations

from collections.abc import Callable
from operator import attrgetter, getitem, setitem
from typing import Any

from tilemodel.frontend.failures import Unknown, guarded, invoke
from tilemodel.frontend.python import text
from tilemodel.frontend.python.classes import Class, Instance, Super
from tilemodel.frontend.python.functions import Function, Partial
from tilemodel.frontend.python.operators import scalar
from tilemodel.frontend.python.values import MISSING, Namespace, Opaque, TypedInt, items, kind_of, known, unread
from tilemodel.frontend.run import RUN, changing, checked, reserve, spend, weigh
from tilemodel.ir.buffers import VARIABLE, Buffer, Load, Region
from tilemodel.ir.errors import Rejected
from tilemodel.ir.expressions import Expr

Getter = Callable[[Any], Any]


def method(function: Callable[..., Any]) -> Getter:
    return lambda owner: Partial(function, owner)


def _python_method(function: Callable[..., Any]) -> Getter:
    return method(guarded(function))


def _methods(kind: type, names: str, *, visits_all: bool, changes: bool = False) -> dict[str, Getter]:
    """Python's own methods, paid for by the size of what they are given."""

    def paid(function: Callable[..., Any]) -> Getter:
        def call(owner: Any, /, *args: Any, **kwargs: Any) -> Any:
            if visits_all:
                weigh(owner)
            for value in args[:1] if kind is not list else args if visits_all else ():
                weigh(known(value))
            return function(changing(owner) if changes else owner, *args, **kwargs)

        return _python_method(call)

    return {name: paid(getattr(kind, name)) for name in names.split()}


def update_dict(owner: dict[Any, Any], other: Any = (), /, **more: Any) -> None:
    changing(owner)
    for key, value in (
        ((key, other[key]) for key in items(other)) if isinstance(other, dict) else map(items, items(other))
    ):
        owner[weigh(key)] = value
    owner.update(more)


def sort_list(owner: list[Any], *, key: Any = None, reverse: bool = False) -> None:
    changing(owner)[:] = sorted(items(owner), key=lambda item: weigh(key(item) if key else item), reverse=reverse)


_STRING_METHODS = (
    "startswith endswith lower upper strip lstrip rstrip split rsplit partition rpartition removeprefix removesuffix "
    "find rfind index count isdigit capitalize splitlines"
)
# By type, most specific first. The TileLang dialect adds those of its own values.
ATTRIBUTES: dict[type, dict[str, Getter]] = {
    str: {
        **_methods(str, _STRING_METHODS, visits_all=True),
        "format": _python_method(text.str_format),
        "replace": _python_method(text.str_replace),
        "join": _python_method(text.str_join),
    },
    int: {
        **_methods(int, "bit_length bit_count", visits_all=False),
        "value": int,  # T.ceildiv and a buffer's shape give TVM's integers, which are plain ones here
        "dtype": lambda _: "int32",
    },
    float: {**_methods(float, "is_integer", visits_all=False), "value": float},
    tuple: _methods(tuple, "index count", visits_all=True),
    list: {
        **_methods(list, "append pop clear", visits_all=False, changes=True),
        **_methods(list, "index count copy", visits_all=True),
        **_methods(list, "insert remove reverse", visits_all=True, changes=True),
        "extend": method(lambda owner, more: changing(owner).extend(items(more))),
        "sort": _python_method(sort_list),
    },
    dict: {
        **_methods(dict, "get", visits_all=False),
        **_methods(dict, "pop setdefault clear", visits_all=False, changes=True),
        "keys": method(items),
        "values": method(lambda owner: [owner[key] for key in items(owner)]),
        "items": method(lambda owner: [(key, owner[key]) for key in items(owner)]),
        "copy": method(lambda owner: {key: owner[key] for key in items(owner)}),
        "update": _python_method(update_dict),
    },
    set: _methods(set, "add discard remove", visits_all=False, changes=True),
    range: {name: attrgetter(name) for name in ("start", "stop", "step")},
    Function: {"__name__": lambda function: function.code.name, "__wrapped__": lambda function: function},
}


def find_attribute(owner: Any, name: str) -> Any:
    """Return the attribute, or MISSING if the reader knows of none."""
    if isinstance(owner, Namespace):
        return owner.find(name)
    if isinstance(owner, Opaque):
        return owner
    if isinstance(owner, Instance):
        if name in owner.attributes:
            return owner.attributes[name]
        if owner.cls.lookup(name) is not MISSING:
            return owner.cls.member(name, owner)
    elif isinstance(owner, Class):
        return owner.name if name == "__name__" else MISSING if owner.lookup(name) is MISSING else owner.member(name)
    elif isinstance(owner, Super):
        return owner.member(name)
    for kind in type(owner).__mro__:
        if getter := ATTRIBUTES.get(kind, {}).get(name):
            return getter(owner)
    return MISSING


def get_attribute(owner: Any, name: str) -> Any:
    value = find_attribute(owner, name)
    if value is not MISSING:
        return value
    if isinstance(owner, Namespace) and owner.absent:
        raise owner.absent("AttributeError", name)
    return unread(f"{owner.name}.{name}" if isinstance(owner, Namespace) else f".{name} of {kind_of(owner)}")


def set_attribute(owner: Any, name: str, value: Any) -> None:
    """Only the user's own objects change: the reader's are shared by every file."""
    cls = owner.cls if isinstance(owner, Instance) else owner
    if isinstance(cls, Class) and cls.is_users:
        changing(owner).attributes[name] = value
    elif isinstance(owner, Namespace) and owner.is_writable:
        run = RUN.get()
        run.imported.is_changed |= bool(run.imported.objects)  # unless the file's own import is still under way
        owner.members[name] = value


def index(value: Any) -> Any:
    """Return `value` as a whole number or an expression."""
    if type(value) is int or isinstance(value, Expr):
        return value
    if isinstance(value, float):
        raise Unknown(f"{value} is used where a whole number is needed")
    return int(value) if isinstance(value, int) else scalar(value)


def _axis(key: Any) -> Any:
    if isinstance(key, float) or (isinstance(key, Expr) and "float" in key.dtype):
        raise Rejected("an index must be an integer, not a float", "Divide with `//`, or cast it to int32.")
    if type(key) is not slice:
        return index(key)
    if key.step is not None:
        raise Rejected("a slice of a buffer cannot have a step")
    return slice(*(None if end is None else index(end) for end in (key.start, key.stop)))


def refuse_indexed_scalar(owner: Any) -> None:
    if type(owner) is Load and owner.buffer.scope == VARIABLE:
        name = owner.buffer.name
        raise Rejected(f"{name} is a T.alloc_var, which takes no index", f"Write plain {name}, not {name}[0].")


def subscript_buffer(buffer: Buffer, key: Any) -> Load | Region:
    axes = key if isinstance(key, (tuple, list)) else (key,)
    if len(axes) != len(buffer.shape):
        raise Rejected(f"{buffer.name} has {len(buffer.shape)} dimensions, but is given {len(axes)} indices")
    return checked(buffer[tuple(map(_axis, axes))])  # type: ignore[no-any-return]


def get_item(owner: Any, key: Any) -> Any:
    if type(owner) is Buffer:
        return subscript_buffer(owner, key)
    if isinstance(owner, Opaque) or isinstance(key, Opaque):
        return owner if isinstance(owner, Opaque) else key
    if isinstance(owner, dict):
        return invoke(getitem, (owner, weigh(key)))
    if isinstance(owner, (tuple, list, str, range)):
        if type(key) is TypedInt:
            raise Rejected("a constant that TileLang has computed cannot index a list", "Give it a name first.")
        part = invoke(getitem, (owner, key))
        spend(invoke(len, [part]) if type(key) is slice else 0)
        return part
    refuse_indexed_scalar(owner)
    if isinstance(owner, Class):  # an enum's member by name, or a generic such as tuple[int, int]
        return get_item(owner.attributes, key) if owner.enum_members else owner
    return invoke(get_attribute(owner, "__getitem__"), [key])


def set_item(owner: Any, key: Any, value: Any) -> None:
    if isinstance(owner, Opaque):
        return
    if not isinstance(owner, (list, dict)):
        raise Unknown(f"an item of {kind_of(owner)} is assigned outside a kernel or macro")
    invoke(setitem, (changing(owner), weigh(known(key)), items(value) if type(key) is slice else value))
    if type(key) is slice:
        reserve(len(owner))
