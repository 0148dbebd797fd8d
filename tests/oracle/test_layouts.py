"""One buffer of unknown layout makes its whole row unknown, which must not hide a wrong answer beside it."""

from tests.oracle import corpus
from tests.oracle.adapters.kernels import predict


def test_whatever_is_told_of_an_unknown_row_is_right():
    unknown = [corpus.judge("layouts", row)[1] for row in corpus.rows("layouts") if row.get("unanswered")]
    told = [ours for differences in unknown for key, (_, ours) in differences.items() if key != "status"]
    assert told
    assert not any(told)


def test_a_layout_of_fewer_elements_than_its_tile_is_refused_as_by_the_compiler():
    args = {"rows": 32, "columns": 64, "layers": 2, "dtype": "float16", "layout": "one_layer"}
    case = {"file": "kernels/varied/layouts.py", "function": "annotated", "args": args, "target": "sm_90a"}
    assert predict(case) == {"status": "refused"}
