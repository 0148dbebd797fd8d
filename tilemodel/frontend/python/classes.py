"""The user's classes: plain ones, dataclasses, named tuples, enums and exceptions."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from tilemodel.frontend.failures import Misuse, Raised, Unknown, invoke
from tilemodel.frontend.python.functions import Function, Partial
from tilemodel.frontend.python.values import MISSING, Opaque, known
from tilemodel.frontend.run import RUN, spend, weigh

AUTO = object()  # enum.auto()
FIELDS = "<fields>"  # in a class body's scope: the names that were annotated, in order


@dataclass(slots=True, eq=False, repr=False)
class Decorated:
    """A method under `property`, `staticmethod` or `classmethod`."""

    kind: str
    function: Any


@dataclass(slots=True, eq=False, repr=False)
class Field:
    """`dataclasses.field(...)`."""

    default: Any = MISSING
    default_factory: Any = None
    init: bool = True
    compare: bool = True


class Instance:
    cls: Class
    attributes: dict[str, Any]

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        return invoke(self.cls.member("__call__", self), args, kwargs)

    def __eq__(self, other: object) -> bool:
        """As the user's code sees it. Outside a reading, an instance is equal only to itself."""
        if RUN.get(None) is None:
            return self is other
        if self.cls.lookup("__eq__") is not MISSING:
            return bool(invoke(self.cls.member("__eq__", self), [other]))
        if self is other or not (self.cls.has_eq and isinstance(other, Instance) and other.cls is self.cls):
            return self is other
        names = [name for name in self.cls.fields if getattr(self.cls.lookup(name), "compare", True)]
        ours, theirs = ([known(weigh(side.attributes.get(name))) for name in names] for side in (self, other))
        return ours == theirs

    def __hash__(self) -> int:
        return hash(self.cls)

    def __repr__(self) -> str:
        return f"<{self.cls.name}>"


class _Number(int, Instance):
    """A member of an IntEnum."""


class _Text(str, Instance):
    """A member of an enum of strings."""


class _Row(tuple[Any, ...], Instance):
    """A named tuple."""


class Class:
    """`lineage` is the class and then its ancestors. Those that the reader supplies are known by name alone."""

    def __init__(self, name: str, bases: tuple[Any, ...] = (), attributes: dict[str, Any] | None = None) -> None:
        self.name = name
        self.attributes = attributes or {}
        inherited = [ancestor for base in bases if isinstance(base, Class) for ancestor in base.lineage]
        self.lineage: list[Class] = [self, *reversed(dict.fromkeys(reversed(inherited)))]
        self.kinds = tuple(ancestor.name for ancestor in self.lineage)
        self.fields = [name for c in reversed(self.lineage) for name in c.attributes.get(FIELDS, ())]
        self.has_fields: bool = "NamedTuple" in self.kinds or any(ancestor.has_fields for ancestor in inherited)
        self.has_eq: bool = any(ancestor.has_eq for ancestor in inherited)  # whether instances compare by their fields
        self.is_users = FIELDS in self.attributes
        self.enum_members: list[Any] = []
        if "Enum" in self.kinds:
            self._make_members()

    def _make_members(self) -> None:
        mixin = _Number if "int" in self.kinds else _Text if "str" in self.kinds else None
        last = 0
        for name, given in self.attributes.items():
            if name[0] in "_<" or callable(given) or isinstance(given, Decorated):
                continue
            value = given if given is not AUTO else name.lower() if mixin is _Text else last + 1
            last = value if isinstance(value, int) else last
            self.attributes[name] = self.instance({"name": name, "value": value}, mixin and invoke(mixin, [value]))
            self.enum_members.append(self.attributes[name])

    def instance(self, attributes: dict[str, Any], blank: Instance | None = None) -> Instance:
        """Make one without calling anything. `blank` is for an instance that is also a number, a string or a tuple."""
        made = Instance() if blank is None else blank
        made.cls, made.attributes = self, attributes
        return made

    def lookup(self, name: str, after: Class | None = None) -> Any:
        spend(len(self.lineage))
        for ancestor in self.lineage[self.lineage.index(after) + 1 if after else 0 :]:
            if name in ancestor.attributes:
                return ancestor.attributes[name]
        return MISSING

    def member(self, name: str, owner: Any = None, after: Class | None = None) -> Any:
        """Return the attribute as `owner` (an instance, or None for the class itself) sees it."""
        value = self.lookup(name, after)
        if value is MISSING:
            return Opaque(f"{self.name} has no attribute {name} that the reader can find")
        if isinstance(value, Decorated):
            if value.kind == "property":
                return value if owner is None else invoke(value.function, [owner])
            return Partial(value.function, self) if value.kind == "classmethod" else value.function
        return Partial(value, owner) if isinstance(value, Function) and owner is not None else value

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        if "BaseException" in self.kinds:
            return Raised(self.kinds, args[0] if args and isinstance(args[0], str) else "")
        if self.enum_members:
            return self._enum_member(invoke(known, args))
        if self.has_fields and "__init__" not in self.attributes:
            return self.from_fields(dict(zip(self.fields, args, strict=False)) | kwargs)
        instance = self.instance({})
        if self.lookup("__init__") is not MISSING:
            invoke(self.member("__init__", instance), args, kwargs)
        return instance

    def _enum_member(self, value: Any) -> Any:
        spend(len(self.enum_members))
        for member in self.enum_members:
            if value is member or (isinstance(value, int | str) and member.attributes["value"] == value):
                return member
        raise Misuse(ValueError(f"no member of {self.name} has that value"))

    def from_fields(self, given: dict[str, Any]) -> Instance:
        attributes = {}
        for name in self.fields:
            value = given[name] if name in given else self.lookup(name)
            if isinstance(value, Field):
                if not value.init and value.default is MISSING and not value.default_factory:
                    continue
                value = invoke(value.default_factory) if value.default_factory else value.default
            if value is MISSING:
                raise Misuse(TypeError(f"{self.name} is made without {name}"))
            attributes[name] = value
        instance = self.instance(attributes, _Row(attributes.values()) if "NamedTuple" in self.kinds else None)
        if self.lookup("__post_init__") is not MISSING:
            invoke(self.member("__post_init__", instance))
        return instance

    def __repr__(self) -> str:
        return f"<class {self.name}>"


@dataclass(slots=True, eq=False, repr=False)
class Super:
    """What `super()` gives inside a method of `cls`."""

    cls: Class
    owner: Any

    def member(self, name: str) -> Any:
        instance = self.owner if isinstance(self.owner, Instance) else None
        cls = self.owner if instance is None else instance.cls
        if not isinstance(cls, Class) or self.cls not in cls.lineage:
            raise Misuse(TypeError("super() is used outside a method of its object"))
        return cls.member(name, instance, self.cls)


class BuiltinClass(Class):
    """`int`, `tuple` and the like: `convert` makes one, and `types` are what `isinstance` accepts."""

    def __init__(self, name: str, convert: Any, *types: type) -> None:
        super().__init__(name)
        self.convert = convert
        self.types = types

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        if kwargs and self.convert is known:
            raise Unknown(f"making a {self.name} is not modelled")
        return invoke(self.convert, args, kwargs)
