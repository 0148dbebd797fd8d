"""One warp's requests in a transpose: the sectors of global memory, and the banks of the shared tile."""

from typing import Any

from tilemodel.api.kernel.accesses import describe_accesses
from tilemodel.api.kernel.memory import Access
from tilemodel.api.kernel.timing import time_of
from tilemodel.backends.cuda.accesses import all_requests
from tilemodel.core.markup import Markup, join
from tilemodel.core.report import Table
from tilemodel.explorers import kit
from tilemodel.explorers.access_pictures import request_picture
from tilemodel.explorers.example_question import ExampleQuestion
from tilemodel.hardware import get_gpu

DEVICE = "H100"
_ROUTES = {"direct": {"staged": False}, "shared": {}, "shared, swizzled": {"swizzle": True}}
_REQUESTS = ("the transposed read", "the load from X", "the store to the tile", "the store to Y")


def _question(route: str, side: int, pad: int, dtype: str, **_: object) -> ExampleQuestion:
    """A swizzled tile needs no padding, and a direct transpose has no tile."""
    settings = {"side": side, "dtype": dtype, **_ROUTES[route]} | ({"pad": pad} if route == "shared" else {})
    return ExampleQuestion("example:transpose", settings, device=DEVICE)


def _draw(request: str, **knobs: Any) -> Markup:
    lowered = _question(**knobs).lowered()
    accesses, time = describe_accesses(all_requests(lowered), lowered), time_of(lowered, get_gpu(DEVICE))
    by_name: dict[tuple[str, str], Access] = {(access.buffer, access.kind): access for access in accesses}
    names = ("tile", "load"), ("X", "load"), ("tile", "store"), ("Y", "store")
    shown = by_name.get(names[_REQUESTS.index(request)], by_name["X", "load"])
    rows = [(f"{each.buffer} {each.kind}", each.vector_bytes, each.cost, each.fewest) for each in accesses]
    headline = f"The {shown.kind} of {shown.buffer} takes {shown.cost}, and its bytes need {shown.fewest}"
    return join(
        kit.verdict("warn" if shown.is_wasteful else "good", headline, f"On an {DEVICE}, {time.phrase}."),
        request_picture(shown),
        kit.table_html(Table(("request", "bytes a lane", "cost", "fewest"), rows), lit_rows=[accesses.index(shown)]),
    )


EXPLORER = kit.Explorer(
    name="accesses",
    title="What does one warp's request cost?",
    knobs=(
        kit.Choice("route", "variant", tuple(_ROUTES), "shared"),
        kit.Slider("pad", "pad (shared only)", (0, 1, 2, 3, 4, 8, 16), 0),
        kit.Slider("side", "side", (16, 32, 64), 32),
        kit.Choice("dtype", "dtype", ("float32", "float16", "int8"), "float32"),
        kit.Choice("request", "draw", {name: name.replace("the ", "") for name in _REQUESTS}, _REQUESTS[0]),
    ),
    draw=_draw,
    python=lambda **knobs: _question(**knobs).python(),
    command=lambda **knobs: _question(**knobs).command(),
    presets={"No tile": {"route": "direct"}, "Pad by one": {"pad": 1}, "Swizzle": {"route": "shared, swizzled"}},
)
