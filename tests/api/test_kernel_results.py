"""What `explain` returns or raises is plain data."""

import multiprocessing
import pickle

import pytest

import tilemodel as tm
from tests.projects import UNGUESSABLE
from tests.sources import KERNELS

PATIENCE_SECONDS = 60  # a result that cannot be unpickled never arrives


@pytest.mark.parametrize(
    ("source", "asked"),
    [
        ("example:gemm", {"device": ["H100", "A100", "B200"]}),
        ("example:gemm", {"settings": {"block_M": 96}}),  # a refused GEMM, with fixes
        ("example:attention", {"device": "RTX 4090"}),  # a refused pipeline, with suggestions
        ("example:column_sums", {"target": "sm_90a", "tilelang_version": "0.1.16"}),
        (
            KERNELS / "ascend" / "matmul.py",
            {"target": "ascend", "function": "linear_relu", "settings": dict.fromkeys("MNK", 7168)},
        ),
    ],
)
def test_an_explanation_equals_its_pickle_and_a_second_run(source, asked):
    explanation = tm.explain(source, **asked)
    restored = pickle.loads(pickle.dumps(explanation))
    assert restored == explanation == tm.explain(source, **asked)
    assert str(restored) == str(explanation)


def test_an_error_equals_its_pickle():
    with pytest.raises(tm.InputError) as raised:
        tm.explain(UNGUESSABLE)
    restored = pickle.loads(pickle.dumps(raised.value))
    assert restored == raised.value != tm.InputError("another")
    assert (str(restored), restored.names) == (str(raised.value), ["model", "table"])


def test_results_and_errors_come_back_from_another_process():
    asked = {"settings": {"M": 64, "N": 1024}}
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        remote = pool.apply_async(tm.explain, ("example:softmax",), asked).get(PATIENCE_SECONDS)
        assert remote == tm.explain("example:softmax", **asked)
        with pytest.raises(tm.InputError, match="needs a value for model, table"):
            pool.apply_async(tm.explain, (UNGUESSABLE,)).get(PATIENCE_SECONDS)
