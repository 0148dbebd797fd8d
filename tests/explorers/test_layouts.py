import re

import tilemodel as tm
from tilemodel.explorers.layouts import ownership

BOX = re.compile(r"M[\d. ]+h")


def test_a_thread_and_its_elements_are_one_group_of_the_picture():
    layouts = tm.explain("example:normalise", settings={"rows": 8, "columns": 128}).kernel.layouts
    tile, sums = (str(ownership(layout, 128, lit_thread=5)) for layout in layouts)
    lit_tile, lit_sums = (re.search(r'tm-owner-lit">(.*?)</g>', picture)[1] for picture in (tile, sums))
    assert "thread 5 holds x[0, 20:24] and 4 more" in lit_tile and len(BOX.findall(lit_tile)) == 2 + 1
    assert "32 threads each hold sums[0] and 1 more" in lit_sums and len(BOX.findall(lit_sums)) == 2 + 32
