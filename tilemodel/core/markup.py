"""HTML and SVG built so that text stays text: only `tag` makes markup, and it escapes everything else."""

from collections.abc import Iterable
from functools import lru_cache
from html import escape

_VOID_ELEMENTS = frozenset({"br", "hr", "img", "input", "link", "meta"})


class Markup(str):
    """A string that is already HTML. Wrap only text of our own in it, never a user's."""

    __slots__ = ()


def join(*children: object) -> Markup:
    """The children one after another. Iterables are flattened, and None and False are skipped."""
    return Markup("".join(map(_render, children)))


def _render(child: object) -> str:
    if isinstance(child, str):
        return child if isinstance(child, Markup) else escape(child, quote=False)
    if child is None or child is False:
        return ""
    if isinstance(child, Iterable):
        return "".join(map(_render, child))
    return escape(str(child), quote=False)


@lru_cache(maxsize=4096, typed=True)  # a picture repeats most of its coordinates and colours
def _attribute(name: str, value: object) -> str:
    if value is None or value is False:
        return ""
    name = name.rstrip("_").replace("_", "-")
    if value is True:
        return f" {name}"
    text = f"{value:.2f}".rstrip("0").rstrip(".") if isinstance(value, float) else escape(str(value))
    return f' {name}="{text}"'


def tag(name: str, /, *children: object, **attributes: object) -> Markup:
    """One element. `class_` gives `class`, `aria_label` gives `aria-label`, and floats keep two decimals."""
    opening = f"<{name}{''.join(map(_attribute, attributes, attributes.values()))}>"
    return Markup(opening if name in _VOID_ELEMENTS else f"{opening}{join(*children)}</{name}>")
