"""What the public functions return or raise is plain data."""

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


SIZES = {"m": 512, "n": 512, "k": 512}
OTHER_RESULTS = {
    "advise": lambda: tm.advise(**SIZES),
    "ascend survey": tm.survey_ascend,
    "carve": lambda: tm.carve(**SIZES, self_test=True),
    "devices": tm.list_devices,
    "listing": lambda: tm.KernelFile("example:gemm").listing("LowerTileOp"),
    "occupancy": lambda: tm.estimate_occupancy(threads=128),
    "prune": lambda: tm.prune("example:gemm", grid={"block_M": [64, 96]}, device="H100", top=1),
    "time": lambda: tm.estimate_time(**SIZES, block_M=64, block_N=64, block_K=32),
    "why": lambda: tm.why("shared-memory-overflow"),
}


@pytest.mark.parametrize("name", OTHER_RESULTS)
def test_another_result_equals_its_pickle_and_a_second_run(name):
    result = OTHER_RESULTS[name]()
    restored = pickle.loads(pickle.dumps(result))
    assert restored == result == OTHER_RESULTS[name]()
    assert restored.to_dict() == result.to_dict()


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
