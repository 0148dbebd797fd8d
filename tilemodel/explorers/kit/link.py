"""Knob settings in a URL fragment: `format=1&gemm.block_m=128&gemm.dtype=float16`."""

from collections.abc import Mapping
from urllib.parse import parse_qsl, urlencode

from tilemodel.core.errors import InputError
from tilemodel.explorers.kit.explorer import Explorer

LINK_FORMAT = "1"


def _fields(fragment: str) -> dict[str, str]:
    return dict(parse_qsl(fragment.removeprefix("#"), keep_blank_values=True))


def write_link(explorer: Explorer, texts: Mapping[str, str], fragment: str = "") -> str:
    """A fragment holding `texts`, and whatever `fragment` holds for the page's other explorers.

    Knobs at their defaults are written too, so that a link keeps its meaning when a default changes.
    """
    fields = _fields(fragment)
    prefix = f"{explorer.name}."
    others = {key: text for key, text in fields.items() if "." in key and not key.startswith(prefix)}
    kept = others if fields.get("format") == LINK_FORMAT else {}
    return urlencode({"format": LINK_FORMAT, **kept, **{prefix + name: text for name, text in texts.items()}})


def read_link(explorer: Explorer, fragment: str) -> dict[str, str] | None:
    """The text of every knob, or None if the fragment does not mention this explorer."""
    fields = _fields(fragment)
    prefix = f"{explorer.name}."
    given = {key.removeprefix(prefix): text for key, text in fields.items() if key.startswith(prefix)}
    if not given:
        return None
    if fields.get("format") != LINK_FORMAT:
        raise InputError(f"this book reads links of format {LINK_FORMAT} only")
    texts = explorer.texts() | given
    explorer.parse(texts)
    return texts
