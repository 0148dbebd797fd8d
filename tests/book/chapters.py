"""The book's notebooks, found on disk, so that a new chapter is tested without being listed anywhere."""

import re

import nbformat

from book.tools import notebook_paths

NOTEBOOKS = {path.stem: path for path in notebook_paths()}
# These two explain no model, so they need not have a chapter's figure, explorer and exercises.
NOT_LESSONS = {"playground", "evidence"}
# In these the reader writes a model.
MODEL_CHAPTERS = {"footprint", "copy", "gemm", "carver", "ascend"}


def cells(name, kind):
    return [cell for cell in nbformat.read(NOTEBOOKS[name], as_version=4).cells if cell.cell_type == kind]


def outputs(name):
    return [output for cell in cells(name, "code") for output in cell.outputs]


def shown(name, media_type):
    """Everything of one media type that a notebook displays."""
    return [output.data[media_type] for output in outputs(name) if media_type in output.get("data", {})]


def explorers_in(name):
    return re.findall(r'data-explorer="(\w+)"', "".join(shown(name, "text/html")))


def explorer_pages():
    """The notebook that shows each explorer, by the explorer's name."""
    return {explorer: name for name in NOTEBOOKS for explorer in explorers_in(name)}


def knob_pages():
    """Those that are knobs above a picture: all but the playground, which has a page and tests of its own."""
    return {explorer: name for explorer, name in explorer_pages().items() if name != "playground"}
