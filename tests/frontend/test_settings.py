import numpy as np
import pytest

from tests.sources import KERNELS, kernel_source
from tilemodel import explain, get_dtype
from tilemodel.core.errors import InputError
from tilemodel.frontend.settings import parse_value

TILE = "tile = T.alloc_shared((64, 64), dtype)\nT.copy(A[0, 0], tile)\nT.copy(tile, A[0, 0])"


@pytest.mark.parametrize("parameter", ["dtype", "dtype=None", "dtype='int8'", "dtype=T.int8"])
@pytest.mark.parametrize("dtype", [get_dtype("bf16"), np.float16, np.dtype("float16"), "bf16", "int4_w4a16"], ids=str)
def test_a_dtype_may_be_given_in_any_form(parameter, dtype):
    kernel = explain(kernel_source(TILE, arguments=parameter), settings={"dtype": dtype}, target="sm_80").kernel
    assert kernel.dynamic_shared_bytes == 64 * 64 * 2


def test_numpys_scalars_are_pythons():
    settings = {"rows": np.int64(3), "scale": np.float32(0.5), "causal": np.True_}
    arguments = explain(kernel_source(arguments="rows, scale, causal"), settings=settings).arguments
    assert [(type(value), value) for value in arguments.values()] == [(int, 3), (float, 0.5), (bool, True)]


@pytest.mark.parametrize(
    "use", [{"factory": "assert causal"}, {"factory": "assert 1 if causal else 0"}, {"body": "assert causal and 1"}]
)
def test_text_that_reaches_a_truth_test_is_a_switch_or_bad_input(use):
    source = kernel_source(arguments="causal", **use)
    for text, status in {"no": "refused", "OFF": "refused", "yes": "ok"}.items():
        answer = explain(source, settings={"causal": text})
        assert (answer.kernel.status, answer.arguments["causal"]) == (status, status == "ok")
    with pytest.raises(InputError, match=r"causal .* True or False, not 'Flase'"):
        explain(source, settings={"causal": "Flase"})


def test_a_word_that_the_file_spells_out_stays_text():
    source = kernel_source(arguments="activation=None", factory="assert activation and activation == 'relu'")
    assert explain(source, settings={"activation": "relu"}).kernel.status == "ok"


def test_pass_configs_may_be_spelt_as_json():
    settings = {"pass_configs": parse_value('{"tl.disable_wgmma": true}')}
    assert [gemm.instruction for gemm in explain(KERNELS / "gemm.py", settings=settings).kernel.gemms] == ["mma"]
    assert [parse_value(text) for text in ("[null, false]", "null", "[other]")] == [[None, False], "null", "[other]"]
