"""The schedule's versions, reasons and findings. Its costs and II are compared with the compiler in tests/oracle."""

from itertools import combinations, product

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.oracle import corpus
from tilemodel import schedule_ascend_gemm, schedule_ascend_vector
from tilemodel.core.errors import InputError
from tilemodel.core.rules import Rule
from tilemodel.models.ascend import limits


def codes(schedule):
    return [finding.code for finding in schedule.findings]


@pytest.mark.parametrize(
    ("stages", "ii", "bound_by", "versions"),
    [
        (0, 490, "versions", 1),
        (1, 490, "versions", 1),
        (2, 245, "versions", 2),
        (3, 164, "MTE2", 3),
        (8, 164, "MTE2", 3),
    ],
)
def test_versions_divide_the_round_trip_until_a_pipe_binds(stages, ii, bound_by, versions):
    schedule = schedule_ascend_gemm(tile=(128, 128, 32), num_stages=stages)  # a round trip of 82 + 272 + 136
    assert (schedule.ii_cycles, schedule.bound_by, schedule.buffers[0].versions) == (ii, bound_by, versions)
    assert schedule.floor_cycles == 164
    assert ("num_stages=3 would" in schedule.reason) == (bound_by == "versions")


def test_the_guides_tile_needs_two_versions_however_many_are_allowed():
    schedule = schedule_ascend_gemm(tile=(256, 224, 128), num_stages=6, epilogue="relu")
    assert (schedule.ii_cycles, schedule.bound_by, schedule.sub_k) == (1800, "accumulator", 64)
    assert schedule.storage_bytes == {"L1": 2 * (256 + 224) * 128 * 2, "L0C": 256 * 224 * 4, "UB": 128 * 224 * 4}
    assert (schedule.capacity_bytes["UB"], schedule.exit_status) == (216 * 1024, 0)


def test_a_full_storage_is_named_when_more_stages_would_not_help():
    assert "does not fit in L0A" in schedule_ascend_gemm(tile=(256, 224, 128), operands="L0", num_stages=4).reason


@pytest.mark.parametrize(
    ("options", "code"),
    [
        ({"tile": (512, 512, 512)}, "ascend-capacity"),
        ({"tile": (512, 64, 128), "operands": "L0"}, "ascend-capacity"),
        ({"tile": (512, 256, 64), "epilogue": "relu", "persistent": True}, "ascend-capacity"),
        ({"tile": (128, 128, 16), "dtype": "fp8"}, "ascend-sub-k"),
        ({"tile": (1040, 16, 16)}, "ascend-sub-k"),
        ({"tile": (33, 64, 64), "epilogue": "ub"}, "ascend-dual-copy"),
        ({"tile": (64, 64, 64), "dtype": "float8_e5m2"}, "ascend-dtype"),
    ],
)
def test_a_refusal_is_a_result_that_ends_at_the_failed_condition(options, code):
    schedule = schedule_ascend_gemm(**options)
    assert (schedule.status, schedule.ii_cycles, codes(schedule), schedule.exit_status) == ("refused", None, [code], 1)
    assert [check.holds for check in schedule.checks].index(False) == len(schedule.checks) - 1
    assert schedule.findings[0].fix in str(schedule)


@pytest.mark.parametrize(
    ("tile", "epilogue", "expected"),
    [
        ((256, 256, 64), "gm", []),
        ((272, 256, 64), "gm", ["l0c-overflow"]),
        ((512, 224, 64), "ub", ["l0c-overflow"]),
        ((512, 224, 64), "relu", ["ub-overflow", "l0c-overflow"]),  # 224 KiB, and T.SimtVF leaves 216 of 248
    ],
)
def test_overflows_that_the_compiler_lets_through_are_warned_of(tile, epilogue, expected):
    schedule = schedule_ascend_gemm(tile=tile, epilogue=epilogue)
    assert (schedule.status, codes(schedule), schedule.fits) == ("ok", expected, not expected)


@pytest.mark.parametrize(
    ("tile", "operation", "cycles", "expected"),
    [
        ((32, 32), "add", 732, ["index-arithmetic"]),
        ((64, 48), "add", 96, []),
        ((96, 48), "exp", 72, ["intrinsic-uncosted"]),
    ],
)
def test_vector_costs_that_the_compiler_misjudges_are_noted(tile, operation, cycles, expected):
    schedule = schedule_ascend_vector(tile=tile, op=operation)
    assert (schedule.tasks[-2].ii_cycles, codes(schedule)) == (cycles, expected)


def test_exp_in_bfloat16_is_refused():
    assert codes(schedule_ascend_vector(tile=(8, 48), op="exp", dtype="bf16")) == ["ascend-intrinsic"]


def test_the_newer_compiler_charges_l0_loads_for_their_padding():
    feeds = [
        schedule_ascend_gemm(tile=(40, 64, 64), operands="L0", tilelang_version=version).tasks[2].ii_cycles
        for version in ("0.1.15", "0.1.16")
    ]
    assert feeds == [3 + 40 * 64 * 2 // 256, 3 + 48 * 64 * 2 // 256]


sides = st.sampled_from([1, 16, 40, 64, 128, 224, 256])
gemms = st.builds(
    schedule_ascend_gemm,
    tile=st.tuples(sides, sides, st.sampled_from([32, 64, 128])),
    dtype=st.sampled_from(["bf16", "fp8", "hf32"]),
    num_stages=st.integers(0, 8),
    operands=st.sampled_from(["L1", "L0"]),
)
vectors = st.builds(
    schedule_ascend_vector, tile=st.tuples(sides, sides), num_stages=st.integers(0, 8), strided=st.booleans()
)


@given((gemms | vectors).filter(lambda schedule: schedule.status == "ok"))
def test_the_timeline_never_uses_a_pipe_or_a_version_twice_at_once(schedule):
    ii, tasks = schedule.ii_cycles, [task for task in schedule.tasks if task.start_cycle is not None]
    uses = [
        (task.pipe.replace("MTE3", "MTE2"), task.start_cycle + step * ii, task.ii_cycles)
        for task, step in product(tasks, range(10))
    ]
    for (pipe, start, cycles), (other, later, _) in combinations(sorted(uses), 2):
        assert pipe != other or start + cycles <= later
    for buffer in schedule.buffers:
        assert buffer.versions <= schedule.num_stages
        if buffer.held_cycles:
            assert buffer.held_cycles[1] - buffer.held_cycles[0] <= buffer.versions * ii
    assert ii >= schedule.floor_cycles and schedule.reason


@pytest.mark.parametrize("tile", [(1, 1, 16), (2**31, 2**31, 2**31), (1, 2**31 - 1, 32)])
def test_extreme_sizes_get_an_answer(tile):
    schedule = schedule_ascend_gemm(tile=tile, num_stages=2**31)
    assert schedule.status == ("ok" if max(tile) == 16 else "refused")


@pytest.mark.parametrize(
    ("options", "words"),
    [({"epilogue": "gelu"}, "gm, ub, relu"), ({"operands": "UB"}, "L1, L0"), ({"num_stages": -1}, "num_stages")],
)
def test_bad_input_names_what_would_work(options, words):
    with pytest.raises(InputError, match=words):
        schedule_ascend_gemm(tile=(64, 64, 64), **options)


def test_a_switch_that_is_not_true_or_false_is_not_taken_for_true():
    with pytest.raises(InputError, match="persistent is 'no'"):
        schedule_ascend_gemm(tile=(64, 64, 64), persistent="no")
    with pytest.raises(InputError, match="strided is 'no'"):
        schedule_ascend_vector(tile=(64, 64), strided="no")


def test_a_rules_message_is_one_that_the_compiler_has_printed():
    errors = {row["observed"].get("error", "") for kind in ("ascend", "ascend_kernels") for row in corpus.rows(kind)}
    messages = [rule.message for rule in vars(limits).values() if isinstance(rule, Rule) and rule.message]
    assert messages and [message for message in messages if not any(message in error for error in errors)] == []
