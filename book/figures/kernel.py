"""Pictures for the chapter on a whole kernel."""

from collections.abc import Iterator

from tilemodel.core.markup import Markup
from tilemodel.explorers.kit import palette, svg
from tilemodel.models.gemm.rules import WARP_ROWS

_PANEL = 176


def _panel(left: float, title: str, down: int, across: int, *, whole_rows: bool) -> Iterator[Markup]:
    yield svg.label(left + _PANEL / 2, 8, title, anchor="middle")
    height, width = 120 / down, _PANEL / (1 if whole_rows else across)
    for row in range(down):
        for column in range(1 if whole_rows else across):
            warps = [row + down * other for other in range(across) if whole_rows or other == column]
            colour = palette.PURPLE if len(warps) > 1 else palette.series_colour(column)
            text = f"warp{'s' * (len(warps) > 1)} {' and '.join(map(str, warps))}"
            yield svg.box(left + column * width, 22 + row * height, width - 2, height - 2, colour, text)


def who_holds_scores(down: int, across: int) -> Markup:
    """The tile of scores, by the warps that compute it and by those that need it next."""
    return svg.picture(
        166,
        _panel(8, "the first GEMM leaves it in", down, across, whole_rows=False),
        _panel(svg.WIDTH - _PANEL - 8, "the second needs it in", down, across, whole_rows=True),
        svg.label(svg.WIDTH / 2, 156, f"scores: {down * WARP_ROWS} queries down, keys across", anchor="middle"),
        alt="Which warps hold each part of the scores, and which need it.",
    )
