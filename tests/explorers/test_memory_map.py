"""The memory map shows the report's own figures."""

from xml.etree import ElementTree

import pytest

from tests.oracle import corpus
from tests.oracle.adapters import smem
from tilemodel import KernelBuilder, lower_kernel
from tilemodel.explorers.memory_map import memory_map, report_page


@pytest.mark.parametrize("row", [row for row in corpus.rows("smem") if row["observed"]["status"] == "ok"][::25])
def test_boxes_are_stacked_in_the_order_of_the_compilers_offsets(row):
    picture = ElementTree.fromstring(f"<div>{memory_map(smem.lower(row['input']))}</div>")[0]
    bottoms = {
        box.findtext("title").partition(":")[0]: float(box.get("y")) + float(box.get("height"))
        for box in picture.iter("rect")
    }
    offsets = row["observed"]["offsets"]
    heights = [round(bottoms[name], 1) for name in sorted(offsets, key=offsets.get)]
    assert heights == sorted(heights, reverse=True)


def test_a_kernel_without_shared_memory_has_no_map():
    assert memory_map(lower_kernel(KernelBuilder().build())) == ""


def test_names_stay_text():
    builder = KernelBuilder("<script>")
    builder.fill(builder.buffer("<script>", (64,), "float32"))
    page = report_page([lower_kernel(builder.build())])
    assert "<script>" not in page
    assert "&lt;script&gt;: 256 B" in page
