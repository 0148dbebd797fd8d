"""What the playground does with what is typed into it."""

import pytest

from tilemodel.api.examples import GEMM
from tilemodel.explorers.playground import EXPLORER


def render(**settings):
    return EXPLORER.render(EXPLORER.texts(settings))


def test_arguments_reach_the_kernel_with_or_without_commas():
    shown = render(arguments="block_K=64, num_stages=2 dtype='bfloat16'")
    assert "65,536 B dynamic" in shown  # two versions of two tiles of 128 x 64 two-byte elements
    assert "dtype=bfloat16" in shown


def test_the_lines_that_it_names_are_quoted_as_text():
    source = GEMM.replace("T.gemm(A_s, B_s, acc)", "T.gemm(A_s, B_s, acc)  # <b>hot</b>")
    number = next(n for n, line in enumerate(source.splitlines(), 1) if "T.gemm" in line)
    assert f"{number}  T.gemm(A_s, B_s, acc)  # &lt;b&gt;hot&lt;/b&gt;" in render(source=source)


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"arguments": "block_M"}, "NAME=VALUE"),
        ({"arguments": "dtype='half"}, "quotation"),
        ({"arguments": "block_Q=1"}, "block_"),
        ({"source": ""}, "no kernel"),
        ({"source": "def broken(:"}, "line 1"),
    ],
)
def test_bad_input_is_explained_in_place(settings, words):
    shown = render(**settings)
    assert "tm-bad-input" in shown
    assert words in shown


def test_pasted_text_is_never_taken_for_a_path(tmp_path):
    path = tmp_path / "kernel.py"
    path.write_text(GEMM)
    assert "tm-bad-input" in render(source=str(path))
