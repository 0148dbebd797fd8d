"""Which thread holds each element of a fragment. Pointing at either one lights up the other."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import groupby
from math import gcd
from typing import Any

from tilemodel.api.kernel.layouts import describe_layouts
from tilemodel.api.kernel.memory import BufferLayout
from tilemodel.core.markup import Markup, join, tag
from tilemodel.explorers import kit
from tilemodel.explorers.example_question import ExampleQuestion
from tilemodel.explorers.kit import palette, svg
from tilemodel.hardware.targets import WARP_THREADS

_TARGET = "sm_80"
_TOP, _GAP, _CHIP = 20, 30, 11
_TALLEST_ROW, _MOST_HEIGHT = 16, 224
# The example file, and the buffer in it.
_FRAGMENTS = {
    "a loop's tile": ("example:normalise", "x"),
    "its row sums": ("example:normalise", "sums"),
    "an accumulator": ("example:gemm", "acc"),
}

Run = tuple[int, int, int]  # a row, the first column, and how many columns


def _runs_by_holders(layout: BufferLayout) -> dict[tuple[int, ...], list[Run]]:
    rows, columns = (*layout.shape, 1)[:2]
    rank, runs = len(layout.shape), defaultdict[int | None, list[Run]](list)  # by the first holder

    def runs_of(i: int, step: int) -> Iterator[tuple[int | None, int]]:
        holders = (layout.thread_of(*(i, j)[:rank]) for j in range(0, columns, step))
        return ((first, step * len(list(run))) for first, run in groupby(holders))

    vector = gcd(*(length for _, length in runs_of(0, 1)))  # every row is cut into vectors as the first is
    for i in range(rows):
        j = 0
        for first, length in runs_of(i, vector):
            runs[first].append((i, j, length))
            j += length
    return {tuple(sorted(layout.threads_of(*each[0][:rank]))): each for each in runs.values()}


def _caption(holders: tuple[int, ...], runs: list[Run], name: str, is_matrix: bool) -> str:
    (i, j, length), others = runs[0], sum(length for _, _, length in runs[1:])
    columns = f", {j}" + f":{j + length}" * (length > 1) if is_matrix else ""
    who = f"thread {holders[0]} holds" if len(holders) == 1 else f"{len(holders)} threads each hold"
    return f"{who} {name}[{i}{columns}]" + f" and {others} more" * bool(others)


def ownership(layout: BufferLayout, threads: int, lit_thread: int | None = None) -> Markup:
    """The fragment above, and the threads below. Each SVG group is a set of threads, with all that it holds."""
    rows, columns = (*layout.shape, 1)[:2]
    width, height = min(svg.WIDTH / columns, 64), min(_TALLEST_ROW, _MOST_HEIGHT / rows)
    chips_top, chip_width = _TOP + rows * height + _GAP, svg.WIDTH / WARP_THREADS
    bottom = chips_top + threads // WARP_THREADS * _CHIP

    def boxes(holders: tuple[int, ...], runs: list[Run]) -> Iterator[Markup]:
        elements = ((j * width, _TOP + i * height, length * width - 0.6, height - 0.6) for i, j, length in runs)
        yield svg.boxes(elements, palette.series_colour(holders[0] // WARP_THREADS))
        for warp, members in groupby(holders, key=lambda thread: thread // WARP_THREADS):
            top = chips_top + warp * _CHIP
            chips = ((thread % WARP_THREADS * chip_width, top, chip_width - 1, _CHIP - 1) for thread in members)
            yield svg.boxes(chips, palette.series_colour(warp))
        yield svg.label(0, bottom + 14, _caption(holders, runs, layout.buffer, len(layout.shape) > 1), font_weight=600)

    groups = [
        tag("g", boxes(holders, runs), class_="tm-owner tm-owner-lit" if lit_thread in holders else "tm-owner")
        for holders, runs in _runs_by_holders(layout).items()
    ]
    titles = (
        svg.label(0, 9, f"{layout.buffer}: {' by '.join(map(str, layout.shape))} elements"),
        svg.label(0, chips_top - 10, f"the {threads} threads, by warp"),
    )
    alt = f"The elements of {layout.buffer} in the colours of their warps. The first thread of each is {layout.thread}."
    return svg.picture(bottom + 24, titles, groups, alt=alt)


def _question(fragment: str, rows: int, columns: int, threads: int, dtype: str, **_: object) -> ExampleQuestion:
    source = _FRAGMENTS[fragment][0]
    settings = {"rows": rows, "columns": columns, "threads": threads, "dtype": dtype}
    if source == "example:gemm":
        settings = {"block_M": rows, "block_N": columns, "threads": threads}
    return ExampleQuestion(source, settings, target=_TARGET)


def _draw(thread: int, **knobs: Any) -> Markup:
    question, name = _question(**knobs), _FRAGMENTS[knobs["fragment"]][1]
    lowered = question.lowered()
    layout = lowered.status == "ok" and next((each for each in describe_layouts(lowered) if each.buffer == name), None)
    if not (layout and layout.thread):
        report = question.report()
        return join(kit.verdict("bad", report.headline), kit.finding_list(report.findings[:1]))
    register = f", in its register `{layout.offset}`" if layout.offset else ""
    return join(
        kit.verdict(
            "good", f"{layout.buffer}: {layout.summary}", f"The first holder is thread `{layout.thread}`{register}."
        ),
        ownership(layout, knobs["threads"], thread),
        kit.note("Point at an element or at a thread, to see all that belongs with it."),
    )


EXPLORER = kit.Explorer(
    name="layouts",
    title="Which thread holds this element?",
    knobs=(
        kit.Choice("fragment", "fragment", tuple(_FRAGMENTS), "a loop's tile"),
        kit.Slider("rows", "rows", (1, 2, 4, 8, 16, 32), 8),
        kit.Slider("columns", "columns", (16, 32, 64, 96, 128), 128),
        kit.Slider("threads", "threads", (32, 64, 128), 128),
        kit.Choice("dtype", "dtype of a loop's tile", ("float32", "float16"), "float32"),
        kit.Number("thread", "light up thread", 5, minimum=0),
    ),
    draw=_draw,
    python=lambda **knobs: _question(**knobs).python() + ".kernel.layouts",
    command=lambda **knobs: _question(**knobs).command(),
    presets={
        "Too few elements": {"rows": 2, "columns": 32},
        "Row sums": {"fragment": "its row sums", "columns": 32, "rows": 16},
        "Tensor cores": {"fragment": "an accumulator", "rows": 32, "columns": 32},
    },
)
