"""The book's colours: Okabe and Ito's, which colour-blind readers can tell apart, on a light page and a dark one."""

BLUE = "#0072b2"
ORANGE = "#e69f00"
GREEN = "#009e73"
PURPLE = "#cc79a7"
SKY = "#56b4e9"
YELLOW = "#f0e442"
RED = "#d55e00"
GREY = "#999999"

# Red is kept for limits and failures, and grey for what is idle or unused.
SERIES = (BLUE, ORANGE, GREEN, PURPLE, SKY, YELLOW)


def series_colour(index: int) -> str:
    """The colour of the `index`-th thing in a picture."""
    return SERIES[index % len(SERIES)]


def text_colour_on(fill: str) -> str:
    """Black or white, whichever reads better on a palette colour."""
    return "#ffffff" if fill == BLUE else "#000000"
