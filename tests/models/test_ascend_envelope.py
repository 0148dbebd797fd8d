"""The envelope against the figures of its worked example in bfloat16, and against sums by hand for other dtypes."""

import pytest

from tilemodel import estimate_ascend_envelope, survey_ascend
from tilemodel.core.errors import InputError

# The tile; the II of the Cube, MTE2 and MTE1; the binding pipe; versions; latency over period.
EXAMPLES_THEN_SWEEP = [
    ((256, 224, 128), 1792, 1229, 256, "Cube", 3, 1.004),
    ((128, 128, 32), 128, 164, 32, "MTE2", 4, 2.159),
    ((128, 128, 512), 2048, 2622, 512, "MTE2", 3, 1.072),
    ((64, 64, 32), 32, 128, 16, "MTE2", 4, 2.125),
    ((64, 64, 128), 128, 328, 64, "MTE2", 3, 1.579),
    ((64, 128, 32), 64, 128, 32, "MTE2", 4, 2.445),
    ((64, 128, 128), 256, 492, 128, "MTE2", 3, 1.386),
    ((64, 256, 32), 128, 205, 64, "MTE2", 3, 1.927),
    ((64, 256, 128), 512, 820, 256, "MTE2", 3, 1.232),
    ((64, 512, 32), 256, 369, 128, "MTE2", 3, 1.515),
    ((64, 512, 128), 1024, 1475, 512, "MTE2", 3, 1.129),
    ((128, 64, 32), 64, 128, 32, "MTE2", 4, 2.445),
    ((128, 64, 128), 256, 492, 128, "MTE2", 3, 1.386),
    ((128, 128, 32), 128, 164, 32, "MTE2", 4, 2.159),
    ((128, 128, 128), 512, 656, 128, "MTE2", 3, 1.290),
    ((128, 256, 32), 256, 246, 64, "Cube", 3, 1.031),
    ((128, 256, 128), 1024, 984, 256, "Cube", 3, 1.008),
    ((128, 512, 32), 512, 410, 128, "Cube", 3, 1.016),
    ((128, 512, 128), 2048, 1639, 512, "Cube", 3, 1.004),
    ((256, 64, 32), 128, 205, 64, "MTE2", 3, 1.927),
    ((256, 64, 128), 512, 820, 256, "MTE2", 3, 1.232),
    ((256, 128, 32), 256, 246, 64, "Cube", 3, 1.031),
    ((256, 128, 128), 1024, 984, 256, "Cube", 3, 1.008),
    ((256, 256, 32), 512, 328, 64, "Cube", 3, 1.016),
    ((256, 256, 128), 2048, 1311, 256, "Cube", 3, 1.004),
    ((256, 512, 32), 1024, 492, 128, "Cube", 3, 1.008),
    ((256, 512, 128), 4096, 1967, 512, "Cube", 3, 1.002),
    ((512, 64, 32), 256, 369, 128, "MTE2", 3, 1.515),
    ((512, 64, 128), 1024, 1475, 512, "MTE2", 3, 1.129),
    ((512, 128, 32), 512, 410, 128, "Cube", 3, 1.016),
    ((512, 128, 128), 2048, 1639, 512, "Cube", 3, 1.004),
    ((512, 256, 32), 1024, 492, 128, "Cube", 3, 1.008),
    ((512, 256, 128), 4096, 1967, 512, "Cube", 3, 1.002),
    ((512, 512, 32), 2048, 656, 128, "Cube", 3, 1.004),
    ((512, 512, 128), 8192, 2622, 512, "Cube", 3, 1.001),
]


def test_the_examples_and_the_sweep():
    survey = survey_ascend(sweep=True)
    assert [
        (e.tile, *e.ii_cycles.values(), e.binding_pipe, e.versions, round(e.latency_ratio, 3))
        for e in (*survey.examples, *survey.sweep)
    ] == EXAMPLES_THEN_SWEEP


def test_the_square_tiles():
    assert [(e.tile[0], e.ii_cycles["Cube"], e.ii_cycles["MTE2"], e.binding_pipe) for e in survey_ascend().squares] == [
        (64, 16, 128, "MTE2"),
        (128, 64, 128, "MTE2"),
        (192, 144, 128, "Cube"),
        (256, 256, 164, "Cube"),
        (320, 400, 205, "Cube"),
        (384, 576, 246, "Cube"),
        (512, 1024, 328, "Cube"),
    ]


def test_the_closed_form_and_the_vector_table():
    survey = survey_ascend()
    assert (survey.crossover_ratio, survey.issue_floor_cycles, survey.sweep) == (81.92, 128, ())
    fast = dict.fromkeys(("add", "sub", "mul", "min_max", "cmp", "logic"), 51)
    assert survey.vector_ops_per_cycle == fast | {"div": 13, "mod": 13, "special_func": 8}
    assert f"{survey.special_function_ratio:.2f}" == "6.38"


@pytest.mark.parametrize(
    ("dtype", "side"), [("bf16", 163.8), ("fp16", 163.8), ("fp8", 163.8), ("hf32", 163.8), ("fp32", 20.5)]
)
def test_the_crossover_is_where_the_binding_pipe_changes(dtype, side):
    assert round(survey_ascend(dtype=dtype).crossover_side, 1) == side
    below = int(side) // 16 * 16
    pipes = [estimate_ascend_envelope(tile=(s, s, 1024), dtype=dtype).binding_pipe for s in (below, below + 16)]
    assert pipes == ["MTE2", "Cube"]


@pytest.mark.parametrize(
    ("dtype", "k_charged", "ops_per_cycle", "overhead"),
    [("bf16", 48, 8192, 8), ("fp8", 64, 16384, 8), ("hf32", 40, 4096, 67), ("fp32", 33, 512, 67)],
)
def test_the_cube_is_charged_for_whole_groups_of_k(dtype, k_charged, ops_per_cycle, overhead):
    envelope = estimate_ascend_envelope(tile=(120, 128, 33), dtype=dtype)
    cycles = 2 * 128 * 128 * k_charged / ops_per_cycle
    assert (envelope.ii_cycles["Cube"], envelope.latency_cycles["Cube"]) == (cycles, cycles + overhead)


@pytest.mark.parametrize(
    ("options", "words"),
    [({"tile": (64, 64)}, "3 sides"), ({"dtype": "float64"}, "choose from bfloat16"), ({"device": "910B3"}, "no pipe")],
)
def test_bad_input_names_what_would_work(options, words):
    with pytest.raises(InputError, match=words):
        estimate_ascend_envelope(**{"tile": (64, 64, 64)} | options)
