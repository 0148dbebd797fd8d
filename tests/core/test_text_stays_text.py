from xml.etree import ElementTree

from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from tilemodel.core.markup import tag
from tilemodel.core.report import Report, Table

hostile = st.text("<>&\"'`*_[]()|\\#!~ab/=", min_size=1)


@given(hostile)
def test_in_html(text):
    element = ElementTree.fromstring(tag("p", text, title=text))
    assert (element.text, element.attrib, len(element)) == (text, {"title": text}, 0)


@given(hostile)
def test_in_a_markdown_table(text):
    html = MarkdownIt("commonmark").enable(["table", "strikethrough"]).render(Table(["name"], [[text]]).to_markdown())
    (cell,) = ElementTree.fromstring(html).iter("td")
    assert (cell.text, len(cell)) == (text, 0)


def test_on_a_terminal():
    assert Report("a\x1b[2Jb").to_text() == "a [2Jb"
