"""The pictures of requests and layouts show the compiler's own figures."""

from xml.etree import ElementTree

import pytest

from tests.oracle import corpus
from tests.oracle.adapters.kernels import ORACLE, parsed
from tilemodel import explain
from tilemodel.explorers.access_pictures import request_picture
from tilemodel.explorers.kit.palette import GREY
from tilemodel.explorers.layout_pictures import bank_map, thread_map, warp_map
from tilemodel.explorers.memory_map import report_page


def boxes(markup):
    return list(ElementTree.fromstring(f"<div>{markup}</div>").find("svg").iter("rect"))


@pytest.mark.parametrize("row", [row for row in corpus.rows("accesses") if "streaming" in row["input"]["file"]][::12])
def test_a_request_shows_as_many_wavefronts_or_sectors_as_were_recorded(row):
    case = row["input"]
    file = parsed(ORACLE / case["file"])
    report = file.explain(function=case["function"], settings=case["args"], target=case["target"]).kernel
    for access in (access for access in report.accesses if access.instruction == "Normal"):
        drawn = boxes(request_picture(access))
        rows = {box.get("y") for box in drawn if box.find("title") is not None}
        sectors = [box for box in drawn if (box.get("fill"), box.get("fill-opacity")) == (GREY, "0.45")]
        shown = len(rows if access.scope == "shared" else sectors)
        assert [access.vector_bytes, shown] in row["observed"][f"{access.buffer} {access.kind}"]


@pytest.fixture(scope="module")
def report():
    return explain(
        ORACLE / "kernels/streaming.py", function="epilogue", settings={"staged": True}, target="sm_80"
    ).kernel


def tips(markup):
    return [box.findtext("title") for box in boxes(markup)]


def test_an_accumulator_is_drawn_as_the_ptx_manual_draws_it(report):
    """In mma.m16n8, four lanes share a row and each holds two columns. Here four warps lie two by two."""
    accumulator = next(layout for layout in report.layouts if layout.buffer == "c")
    second_row = tips(thread_map(accumulator))[16:32]
    assert second_row == [f"thread {4 + pair % 4} (warp 0)" for pair in range(16)]
    assert sorted(tips(warp_map(accumulator))) == [f"warp {warp}" for warp in range(4)]


def test_a_swizzle_spreads_a_column_over_the_banks(report):
    by_name = {layout.buffer: layout for layout in report.layouts}
    assert len(set(tips(bank_map(by_name["a"]))[:32:4])) == 8
    assert len(set(tips(bank_map(by_name["tile"]))[:128:16])) == 1


def test_the_page_has_a_picture_for_each(report):
    assert report_page([report]).count("<details") == len(report.accesses) + len(report.layouts)
