"""The kernels that ship with the package."""

import pytest

from tests.oracle import corpus
from tilemodel import explain
from tilemodel.core.errors import InputError

NAMES = {"block_m": "block_M", "block_n": "block_N", "stages": "num_stages", "head_dim": "dim"}


@pytest.mark.parametrize("row", corpus.rows("porting"))
def test_the_books_attention_fares_as_the_recorded_one_does(row):
    settings = {NAMES.get(name, name): value for name, value in row["input"]["args"].items()}
    report = explain("example:attention", settings=settings, target=row["input"]["target"], advice=False).kernel
    observed = row["observed"]
    assert report.status == observed["status"]
    if report.status == "ok":
        assert report.dynamic_shared_bytes == observed["dynamic_shared_bytes"]


def test_an_unknown_example_lists_the_others():
    with pytest.raises(InputError, match="example:softmax"):
        explain("example:conv")
