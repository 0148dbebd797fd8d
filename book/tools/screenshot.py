"""Photograph an explorer of the built book for the README: `python -m book.tools.screenshot [CHAPTER]`."""

import argparse

from book.tools import BOOK, SITE, notebook_paths
from book.tools.chromium import launched, live_explorer, served

PICTURE = BOOK / "_static" / "explorer.png"
# The README has room for the knobs, the verdict and the first picture. The theme's header would float over them.
_TRIM = """
.bd-header-article, #pst-back-to-top, .tm-output > :is(.tm-picture, :has(.tm-picture)) ~ :not(.tm-legend)
{ display: none !important; }
"""


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m book.tools.screenshot", description=__doc__)
    parser.add_argument("chapter", nargs="?", default="kernel", choices=[path.stem for path in notebook_paths()])
    chapter = parser.parse_args().chapter
    with served(SITE) as address, launched() as browser:
        page = browser.new_page(viewport={"width": 1400, "height": 1400}, device_scale_factor=1.5)
        page.goto(f"{address}book/{chapter}.html")
        live_explorer(page, chapter).screenshot(path=PICTURE, style=_TRIM)
    print(f"wrote {PICTURE}")


if __name__ == "__main__":
    main()
